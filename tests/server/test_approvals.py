"""The console's approvals and levels, as a client meets them."""

from uuid import uuid4

import pytest
from langgraph_sdk.errors import ConflictError, PermissionDeniedError, UnprocessableEntityError

from tests.harness import wait_for
from tests.harness.model import call
from tests.server.scenarios import (
    checkpoint_before,
    data_of,
    is_notice,
    new_thread,
    on_screen,
    read_until,
    refund_script,
    says,
    texts,
    until_status,
)

APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


@pytest.fixture
def api(console):
    return console.stack.api()


@pytest.fixture
def client(console):
    with console.client() as connected:
        yield connected


def test_a_run_is_a_task_like_any_other(console, api, model):
    prompt = model.script(call("lookup", order="7"), "It has shipped.")
    with console.client(**{"X-AgentOps-User": "ada"}) as client:
        run = client.runs.create(thread := new_thread(client), "chat", input=says(prompt), metadata={"m": 1})

    task = api.until(run["run_id"], "succeeded")

    assert (task["thread"], task["user"], task["answer"], task["metadata"]["m"]) == (
        thread,
        "ada",
        "It has shipped.",
        1,
    )
    assert api.until(api.replay(task), "succeeded")["answer"] == "It has shipped."


def test_the_run_stays_open_for_an_approval_and_goes_on_after_it(console, client, api, model):
    (order, prompt), thread = refund_script(model), new_thread(client)
    api.set_level("L2", "chat")
    modes = ["values", "updates", "messages-tuple", "tasks"]
    parts = client.runs.stream(thread, "chat", input=says(prompt), stream_mode=modes)

    *_, notice = taken = read_until(parts, is_notice)

    (approval,) = api.pending(notice.data["task_id"])
    assert notice.data["approvals"] == [{"id": approval["id"], "kind": "action", "tool": "refund"}]
    assert (client.threads.get(thread)["status"], client.runs.list(thread)[0]["status"]) == (
        "busy",
        "running",
    )
    assert client.threads.get_state(thread)["interrupts"] == []
    with pytest.raises(ConflictError, match="no open interrupt"):
        client.runs.create(thread, "chat", command={"resume": True})
    assert console.refunds(order) == 0

    api.decide(approval, "approve")
    taken += parts

    assert [each["type"] for each in data_of(taken, "custom")] == ["agentops.waiting", "agentops.resumed"]
    assert [len(values["messages"]) for values in data_of(taken, "values")] == [1, 2, 3, 4]
    assert [[*update] for update in data_of(taken, "updates")] == [["model"], ["tools"], ["model"]]
    assert [task["name"] for task in data_of(taken, "tasks")] == ["model"] * 2 + ["tools"] * 2 + ["model"] * 2
    assert on_screen(taken) == ["", f"Refunded {order}.", f"Done: Refunded {order}."]
    assert console.refunds(order) == 1


def test_an_operators_cancel_ends_the_stream_with_an_error(client, api, model):
    api.set_level("L2", "chat")
    parts = client.runs.stream(new_thread(client), "chat", input=says(refund_script(model)[1]))

    api.post(f"tasks/{read_until(parts, is_notice)[-1].data['task_id']}/cancel/")

    assert data_of(parts, "error") == [{"error": "Cancelled", "message": "Cancelled by operator."}]


def test_an_answer_from_the_inbox_resumes_the_thread_once(client, api):
    run = client.runs.create(thread := new_thread(client), "asks", input={"log": []})
    (question,) = api.pending(run["run_id"])
    asked_at = client.threads.get_state(thread)["checkpoint"]

    api.decide(question, "respond", value="green")

    second, first = client.runs.list(thread)
    assert (first["run_id"], second["task_id"]) == (run["run_id"], run["run_id"])
    assert client.runs.join(thread, second["run_id"]) == {"log": ["first plain", "green", "second"]}
    with pytest.raises(ConflictError, match="answered already"):
        client.runs.create(thread, "asks", command={"resume": "red"}, checkpoint=asked_at)


def test_a_clients_answer_closes_the_question_in_the_inbox(client, api):
    run = client.runs.create(thread := new_thread(client), "asks", input={"log": []})
    (question,) = api.pending(run["run_id"])

    client.runs.wait(thread, "asks", command={"resume": "red"})

    assert "responded by service" in api.decide(question, "respond", value="green").json()["detail"]
    assert api.until(api.replay(run["run_id"]), "succeeded")["output"]["log"][1] == "red"


def test_a_question_that_an_operator_rejects_is_no_longer_offered(client, api):
    run = client.runs.create(thread := new_thread(client), "asks", input={"log": []})

    api.decide(api.pending(run["run_id"])[0], "reject")

    assert (client.threads.get(thread)["status"], client.threads.get_state(thread)["interrupts"]) == (
        "idle",
        [],
    )


@pytest.mark.parametrize(
    ("role", "headers", "level", "asks"),
    [
        ("service", {}, "L2", True),
        ("service", {}, "L3", False),
        ("requester", {}, "L3", True),
        ("operator", {}, "L2", False),
        ("admin", {"X-AgentOps-User": "ada"}, "L2", True),
    ],
)
def test_approving_the_middleware_passes_the_gate_only_for_who_may_decide(
    console, api, model, role, headers, level, asks
):
    order, prompt = refund_script(model)
    api.set_level(level, "careful")
    with console.client_of(role, **headers) as client:
        client.runs.wait(thread := new_thread(client), "careful", input=says(prompt))
        run = client.runs.create(thread, "careful", command=APPROVE)
        if asks:
            (approval,) = api.pending(run["task_id"])
            assert (approval["tool"], console.refunds(order)) == ("refund", 0)
            assert client.threads.get_state(thread)["interrupts"] == []
            api.decide(approval, "approve")
        until_status(client, run, "success")
    assert console.refunds(order) == 1


@pytest.mark.parametrize("way", ["in its place", "in a copy", "after a rejection"])
def test_a_requesters_approval_is_unconfirmed_for_any_later_task_too(console, api, model, way):
    order, prompt = refund_script(model)
    with console.client_of("requester") as client:
        client.runs.wait(thread := new_thread(client), "careful", input=says(prompt))
        answered = client.runs.create(thread, "careful", command=APPROVE)
        (approval,) = api.pending(answered["task_id"])
        options = {"multitask_strategy": "interrupt"}
        if way == "in a copy":
            thread = client.threads.copy(thread)["thread_id"]
        elif way == "after a rejection":
            api.decide(approval, "reject")
            until_status(client, answered, "success")
            options = {"checkpoint": checkpoint_before(client, thread, "tools")}

        run = client.runs.create(thread, "careful", **options)

    assert ([each["tool"] for each in api.pending(run["task_id"])], console.refunds(order)) == (["refund"], 0)


def test_a_requesters_approval_under_another_name_is_unconfirmed_too(console, api):
    with console.client_of("requester") as client:
        client.runs.wait(thread := new_thread(client), "confirms", input={"log": [order := uuid4().hex]})
        run = client.runs.create(thread, "confirms", command=APPROVE)

    assert ([each["tool"] for each in api.pending(run["task_id"])], console.refunds(order)) == (["refund"], 0)


def test_an_answer_comes_too_late_once_an_operator_has_rejected_the_question(client, api):
    run = client.runs.create(thread := new_thread(client), "asks", input={"log": []})
    api.decide(api.pending(run["task_id"])[0], "reject")
    api.until(run["task_id"], "cancelled")

    with pytest.raises(ConflictError, match="rejected or cancelled"):
        client.runs.create(thread, "asks", command={"resume": "red"})


def test_a_task_of_the_consoles_own_api_takes_the_place_of_an_open_question(console, client, api):
    first = client.runs.create(thread := new_thread(client), "asks", input={"log": []})
    until_status(client, first, "success")

    task = console.stack.api("service").submit("asks", {"log": ["again"]}, thread=thread)

    assert "again" in client.runs.join(thread, task["id"])["log"]
    assert api.task(first["task_id"])["stop_reason"] == "interrupted"


@pytest.mark.parametrize(
    ("response", "told"),
    [
        ({"type": "accept", "args": {"action": "refund", "args": {}}}, "Refunded {order}."),
        ({"type": "edit", "args": {"action": "refund", "args": {"order": "another"}}}, "Refunded another."),
        ({"type": "response", "args": "Ask the shop."}, "Ask the shop."),
        ({"type": "ignore", "args": None}, "rejected"),
    ],
)
def test_agent_inboxs_answers_fit_the_middlewares_question(client, model, response, told):
    order, prompt = refund_script(model)
    client.runs.wait(thread := new_thread(client), "careful", input=says(prompt))

    assert (
        told.format(order=order)
        in texts(client.runs.wait(thread, "careful", command={"resume": [response]}))[-1]
    )


@pytest.mark.parametrize("resends", [False, True])
def test_a_stand_in_result_is_dropped_if_its_call_gets_a_real_one_first(client, api, model, resends):
    prompt = model.script(call("refund", order=uuid4().hex), "Refunded.", "Too late, sorry.")
    api.set_level("L2", "chat")
    first = client.runs.create(thread := new_thread(client), "chat", input=says(prompt))
    (approval,) = api.pending(first["task_id"])
    seen = client.threads.get_state(thread)["values"]["messages"]
    (asked,) = seen[-1]["tool_calls"]
    stand_in = {"type": "tool", "tool_call_id": asked["id"], "id": "do-not-render-1", "content": "Handled."}
    second = client.runs.create(
        thread, "chat", input={"messages": [*seen * resends, stand_in, *says("Stop!")["messages"]]}
    )

    api.decide(approval, "approve")

    messages = client.runs.join(thread, second["run_id"])["messages"]
    assert [each["type"] for each in messages] == ["human", "ai", "tool", "ai", "human", "ai"]


def test_an_answer_that_does_not_fit_leaves_the_question_open(client, model):
    client.runs.wait(thread := new_thread(client), "careful", input=says(refund_script(model)[1]))
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 7}}}

    for resume in ("yes", {"decisions": []}, {"decisions": [{"type": "maybe"}]}, {"decisions": [edit]}):
        with pytest.raises(UnprocessableEntityError):
            client.runs.create(thread, "careful", command={"resume": resume})

    assert (client.threads.get(thread)["status"], len(client.runs.list(thread))) == ("interrupted", 1)


def test_a_requester_gets_past_a_question_in_no_way(console):
    with console.client_of("requester") as client:
        client.runs.wait(thread := new_thread(client), "asks", input={"log": []})

        for way in (
            {"command": {"resume": "red"}},
            {"command": {"goto": "second"}},
            {"input": {"log": []}, "interrupt_before": ["first"]},
        ):
            with pytest.raises(PermissionDeniedError, match="requesters answer its questions"):
                client.runs.create(thread, "asks", **way)
        with pytest.raises(PermissionDeniedError):
            client.threads.update_state(thread, {"log": ["red"]}, as_node="ask")
        assert "__interrupt__" in client.runs.wait(thread, "asks")


def test_at_l1_the_client_is_told_and_a_persons_answer_is_the_reply(client, api, model):
    prompt, thread = model.script("From the model."), new_thread(client)
    api.set_level("L1", "chat")
    parts = client.runs.stream(thread, "chat", input=says(prompt), stream_mode=["values", "messages-tuple"])
    notice = read_until(parts, is_notice)[-1].data
    assert (notice["status"], notice["reason"]) == ("manual", "level_off")

    api.post(f"tasks/{notice['task_id']}/complete/", json={"answer": "From a person."})

    rest = [*parts]
    assert on_screen(rest) == ["From a person."]
    state = client.threads.get_state(thread)
    assert texts(data_of(rest, "values")[-1]) == texts(state["values"]) == [prompt, "From a person."]
    assert (state["next"], client.threads.get(thread)["status"], model.requests(prompt)) == ([], "idle", [])
    api.set_level("L3", "chat")
    after = client.runs.wait(thread, "chat", input=says("More"), checkpoint=state["checkpoint"])
    assert texts(after) == [prompt, "From a person.", "More", "From the model."]


def test_a_graph_without_messages_gets_a_persons_answer_too(client, api):
    api.set_level("L1", "steps")
    run = client.runs.create(thread := new_thread(client), "steps", input={"log": []})
    assert client.runs.get(thread, run["run_id"])["waiting"]["status"] == "manual"

    api.post(f"tasks/{run['task_id']}/complete/", json={"answer": "By hand."})

    assert texts(client.runs.join(thread, run["run_id"])) == ["By hand."]


def test_a_task_of_the_consoles_own_api_in_a_clients_thread_has_a_run(console, client):
    client.runs.wait(thread := new_thread(client), "steps", input={"log": []})

    task = console.stack.api("service").submit("steps", {"log": ["again"]}, thread=thread)

    assert client.runs.join(thread, task["id"])["log"][2:] == ["again", "first plain", "second"]


def test_a_retry_in_the_console_opens_another_run(client, api):
    run = client.runs.create(thread := new_thread(client), "steps", input={"log": ["fail"]})
    until_status(client, run, "error")

    api.post(f"tasks/{run['task_id']}/retry/")

    wait_for(
        lambda: [each["status"] for each in client.runs.list(thread)] == ["error", "error"], what="two runs"
    )
