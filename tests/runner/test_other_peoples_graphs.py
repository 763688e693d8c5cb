"""What a graph gets from the console in place of LangGraph's server, and where a wrapper's authority ends."""

import json
import tempfile
from pathlib import Path

import pytest

from tests.harness.limits import stopped
from tests.harness.model import Reply, call


def answer_for(scene, agent, **body):
    task = scene.stack.api("service").submit(agent, "Hi.", **body)
    return task, json.loads(scene.answer(task))


def test_a_declared_user_id_is_the_end_users_unless_the_caller_gives_one(scene):
    _, (context, *_) = answer_for(scene, "knows_its_caller", user="ann", context={"plan": "pro"})
    assert context == {"plan": "pro", "user_id": "ann", "tone": "plain"}
    _, (context, *_) = answer_for(
        scene, "knows_its_caller", user="ann", context={"plan": "pro", "user_id": "x"}
    )
    assert context["user_id"] == "x"


def test_the_runtime_knows_its_server_and_user(scene):
    task, facts = answer_for(scene, "knows_its_server")
    assert facts == ["knows_its_server", "service", task["id"]]


def test_a_factory_gets_the_servers_runtime(scene):
    _, facts = answer_for(scene, "built_for_its_user", user="ann", context={"plan": "pro"})
    assert facts == ["threads.create_run", "ann", {"plan": "pro", "user_id": "ann", "tone": "plain"}]


def test_a_requester_answers_its_graphs_question_only_if_the_agent_allows_it(scene):
    requester = scene.stack.api("requester")
    (question,) = scene.api.pending(task := requester.submit("question_gate_question", scene.key))
    assert requester.decide(question, "respond", value="one").status_code == 403
    with scene.setting("agent", "question_gate_question", requesters_answer=True):
        assert scene.stack.api("service").decide(question, "respond", value="one").status_code == 404
        assert requester.decide(question, "respond", value="one").status_code == 200
        assert requester.decide(scene.api.pending(task)[0], "approve").status_code == 403
    assert scene.done() == []


def test_a_services_answer_lets_no_action_through(scene):
    service = scene.stack.api("service")
    (question,) = scene.api.pending(task := service.submit("inbox", scene.key))
    assert service.decide(question, "approve").status_code == 200
    assert [(each["kind"], each["tool"]) for each in scene.api.pending(task)] == [("action", "refund")]
    (action,) = scene.api.pending(
        service.submit("batched", scene.model.script(call("refund", key="k", amount=1)))
    )
    assert (service.decide(action, "approve").status_code, scene.done()) == (403, [])


def test_a_node_that_raises_again_on_the_same_state_fails_and_can_be_retried(scene):
    task = scene.api.submit("raises", {"key": scene.key, "amount": 500})
    assert scene.decide(task)["description"] == "The step “check” has stopped: 500 is too much."
    assert "raised NodeInterrupt again" in stopped(scene, task, "error")["stop_detail"]
    scene.api.post(f"tasks/{task['id']}/retry/")
    (approval,) = scene.api.pending(task)
    assert scene.api.get(f"approvals/{approval['id']}/").json()["state"]["amount"] == 500
    assert "has no “sum”" in scene.api.decide(approval, "edit", args={"sum": 5}).text
    scene.decide(task, "edit", args={"amount": 5})
    scene.answer(task)
    assert scene.amounts() == [5]


@pytest.mark.parametrize("risk", ["risky", "forbidden"])
def test_a_class_that_an_admin_set_holds_inside_a_wrapper(scene, risk):
    with scene.setting("toolrule", "search_service", risk=risk):
        task = scene.start("wraps", call("read_search", key=scene.key), "Done.")
        now = scene.api.until(task, "waiting", "succeeded")
    assert (now["status"], scene.done()) == ("waiting" if risk == "risky" else "succeeded", [])


def test_a_wrapper_does_not_cover_a_tool_that_a_model_chooses(scene):
    inner = scene.model.script(call("search_service", key=scene.key))
    for chosen in (
        call("research", job=inner),
        call("call_by_name", name="run search_service", key=scene.key),
    ):
        (approval,) = scene.api.pending(scene.start("wraps", chosen, "Done."))
        assert (approval["tool"], scene.done()) == ("search_service", [])


def test_a_covered_action_that_loses_its_connection_is_in_doubt_whatever_its_wrapper_does(scene):
    task = scene.start("wraps", call("stubborn_payment", key=scene.key), "Done.")
    scene.decide(task)
    doubt = (
        scene.api.until(task, "waiting") and scene.api.all("approvals/", task=task["id"], status="pending")[0]
    )
    assert (doubt["kind"], scene.done()) == ("in_doubt", ["charge_card"])


def test_a_tasks_secret_is_hidden_in_its_own_record_and_changes_no_rule_and_no_other_task(scene):
    body = {"config": {"configurable": {"api_token": "find_connection"}}}  # The name of its tool.
    waiting = scene.stack.api("service").submit("question_gate_question", scene.key, **body)
    task = scene.stack.api("service").submit("uses_its_token", "Hi.", **body)
    assert scene.answer(task) == "[secret] connected to [secret]"
    assert scene.events(task, "tool.started")[0]["tool"] == "find_connection"
    state = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": 3}).json()["after"]
    assert state["messages"][-1]["content"] == "[secret] connected to [secret]"
    scene.decide(waiting, "respond", value=1)
    scene.api.pending(waiting)
    assert scene.answer(scene.start("agent", "Use find_connection.")) == "Use find_connection."


def test_a_secret_stays_hidden_in_the_threads_next_turn_and_in_a_replay_of_that(scene):
    def submit(token, **more):
        config = {"configurable": {"api_token": f"{token}-{scene.key}"}}
        task = scene.stack.api("service").submit("uses_its_token", "Hi.", config=config, **more)
        return scene.api.until(task, "succeeded")

    second = submit("refreshed", thread=submit("first")["thread"])
    replay = scene.api.until(scene.api.replay(second), "succeeded")
    state = scene.api.get(f"tasks/{replay['id']}/state/", params={"seq": 3}).json()["after"]
    for shown in (second["output"], replay["output"], state):
        assert [each["content"] for each in shown["messages"]] == [
            "Hi.",
            "[secret] connected to [secret]",
        ] * 2


def test_a_rule_asks_about_a_secret_of_an_earlier_turn_which_it_cannot_judge(scene):
    service, secret = scene.stack.api("service"), f"outside-{scene.key}"
    first = service.submit("agent", scene.model.script("Hello."), config={"configurable": {"token": secret}})
    scene.answer(first)
    ((tool,),) = scene.stack.query(
        "SELECT rule.id FROM console_toolrule rule JOIN console_agent agent ON agent.id = agent_id "
        "WHERE agent.name = 'agent' AND rule.name = 'note'"
    )
    admin, path = scene.stack.api("admin"), f"tools/{tool}/rules/"
    assert (
        admin.put(path, json={"rules": [{"when": f"key == '{secret}'", "effect": "ask"}]}).status_code == 200
    )
    try:
        text = scene.model.script(call("note", key=secret), "Done.")
        approval = scene.decide(second := service.submit("agent", text, thread=first["thread"]), "reject")
        scene.answer(second)
    finally:
        admin.put(path, json={"rules": []})
    assert ("cannot judge it" in approval["reason"], scene.done()) == (True, [])


@pytest.mark.parametrize("middleware", [False, True])
def test_an_edit_is_checked_without_its_masks_and_tells_true_from_one(scene, middleware):
    account = f"account-{scene.key}"
    config = {"configurable": {"api_token": account, "middleware": middleware}}
    text = scene.model.script(call("transfer", account=account, flag=1), "Done.")
    task = scene.stack.api("service").submit("transfers", text, config=config)
    scene.decide(task, "edit", args={"account": "[secret]", "flag": True})
    assert scene.approve_all(task)[0]["status"] == "succeeded"
    assert [(each["key"], repr(each["flag"])) for each in scene.effects()] == [(account, "True")]


def test_an_edit_neither_sends_a_mask_nor_records_a_secret(scene):
    config = {"configurable": {"api_token": f"token-{scene.key}"}}
    task = scene.stack.api("service").submit("pays_with_its_token", "Hi.", config=config)
    (approval,) = scene.api.pending(task)
    assert approval["args"] == {"key": "Bearer [secret]", "amount": 50}
    for secret in ("[secret]", f"token-{scene.key}"):
        refused = scene.api.decide(approval, "edit", args={"key": f"Basic {secret}", "amount": 50})
        assert (refused.status_code, "Leave “key” as it is" in refused.json()["detail"]) == (400, True)
    scene.decide(task, "edit", args=approval["args"] | {"amount": 20})
    scene.answer(task)
    assert [(each["key"], each["amount"]) for each in scene.effects()] == [(f"Bearer token-{scene.key}", 20)]

    (approval,) = scene.api.pending(scene.api.submit("reviewed_before", {"key": scene.key, "amount": 5}))
    assert "Leave “log”" in scene.api.decide(approval, "edit", args={"log": ["a [secret]"]}).json()["detail"]


@pytest.mark.parametrize(
    ("user", "context", "expected"),
    [
        ("ann", {"tenantId": "acme"}, {"tenant_id": "acme", "user_id": None}),
        ("ann", {}, {"tenant_id": "demo", "user_id": None}),
        ("42", {}, {"tenant_id": "demo", "user_id": 42}),
    ],
)
def test_a_context_takes_its_aliases_and_only_a_user_id_that_fits(scene, user, context, expected):
    assert answer_for(scene, "knows_its_tenant", user=user, context=context)[1] == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, "ann"), ({"context": {"userId": "bo"}}, "bo"), ({"config": {"configurable": {"uid": "bo"}}}, "bo")],
)
def test_a_user_id_that_has_an_alias_is_the_end_users_unless_given(scene, given, expected):
    assert answer_for(scene, "knows_its_account", user="ann", **given)[1] == {"user_id": expected}


def test_what_a_subgraph_writes_to_the_stream_is_recorded_once(scene):
    scene.decide(task := scene.start("reports"))
    scene.answer(task)
    assert [each["data"] for each in scene.events(task, "custom")] == [{"progress": "looking"}, "<b>done</b>"]


def test_every_way_to_call_a_completion_model_passes_the_gate(scene):
    task = scene.api.until(scene.start("completes", "Yes."), "succeeded")
    assert (task["answer"], task["usage"]["model_calls"]) == (str(["Yes."] * 4), 4)


@pytest.mark.parametrize("agent", ["reviewed_before", "reviewed_inside"])
def test_an_edit_at_a_breakpoint_is_routed_by(scene, agent):
    task = scene.api.submit(agent, {"key": scene.key, "amount": 5})
    scene.decide(task, "edit", args={"amount": 0})
    assert (scene.api.until(task, "succeeded")["output"]["log"], scene.done()) == (["drafted"], [])


def test_a_replay_reports_what_differs_in_a_prompt_but_not_the_time(scene):
    scene.answer(task := scene.start("tells_the_time", "Noon."))
    replay = scene.api.until(scene.api.replay(task), "succeeded")
    assert scene.events(replay, "replay.differs") == []
    assert [each["varies"] for each in scene.events(replay, "model.started")] == [True] * 3

    wording = Path(tempfile.gettempdir(), scene.prompt)
    wording.write_text("rude")
    replay = scene.api.until(scene.api.replay(task))
    wording.unlink()
    assert "“Be brief. It is" in scene.events(replay, "replay.differs")[0]["detail"]
    assert "→ “Be rude." in scene.events(replay, "replay.differs")[0]["detail"]


def test_an_unset_budget_asks_and_a_set_one_still_fails(scene):
    turns = [Reply(calls=[call("lookup", key=scene.key, page=n)], usage=(60_000, 5)) for n in range(9)]
    with scene.setting("agent", "agent", budget_model_calls=3):
        task = scene.start("agent", *turns)
        reason = scene.decide(task)["reason"]
        assert reason.startswith("The task's next call would exceed its budget of 100,000 tokens.")
        assert "3 model calls" in stopped(scene, task, "budget_exceeded")["stop_detail"]


def test_a_task_that_is_granted_no_more_steps_ends_with_what_it_has(scene):
    task = scene.start("endless")
    assert scene.decide(task, "reject")["reason"] == "The task has used up its budget of 100 steps."
    assert stopped(scene, task, "budget_exceeded")["output"]
