import pytest

from tests.harness import wait_for
from tests.harness.model import call
from tests.harness.scene import node_start, paid_claim

PHONE = "13812345678"


def state(scene, task, seq, role="operator"):
    response = scene.stack.api(role).get(f"tasks/{task['id']}/state/", params={"seq": seq})
    assert response.status_code == 200, response.text
    return response.json()


def compared(scene, left, right, role="operator"):
    for task in (left, right):
        scene.api.until(task)
    response = scene.stack.api(role).get(f"tasks/{left['id']}/compare/{right['id']}/")
    assert response.status_code == 200, response.text
    return response.json()


def first(comparison):
    row = comparison["rows"][comparison["first_difference"]]
    return row["left"] and row["left"]["name"], row["right"] and row["right"]["name"], row["differs"]


def seq_of(scene, task, kind):
    return next(event["seq"] for event in scene.api.events(task) if event["kind"] == kind)


def test_the_state_is_read_around_any_event_of_a_step(either):
    task = either.api.submit("claim", {"key": either.key, "amount": 10})
    either.api.pending(task)
    asked = seq_of(either, task, "approval.requested")
    before = {"key": either.key, "amount": 10, "trail": ["noted", "prepared"]}
    waiting = {"seq": node_start(either, task, "pay"), "path": ["pay"], "before": before}
    assert state(either, task, asked) == waiting | {"after": None, "changes": []}

    either.decide(task)
    task = either.api.until(task, "succeeded")
    added = {"path": ["trail", 2], "kind": "added", "before": None, "after": "refunded 10"}
    assert state(either, task, asked) == waiting | {"after": task["output"], "changes": [added]}
    assert state(either, task, 1)["path"] == ["check"]

    fork = either.api.until(either.api.fork(task, asked, state={"amount": 3}), "succeeded")
    assert state(either, fork, 1)["before"] == before | {"amount": 3}
    for seq in (0, 10**30, "two"):
        refusal = either.api.get(f"tasks/{task['id']}/state/", params={"seq": seq})
        assert (refusal.status_code, refusal.json()["field"]) == (400, "seq")


@pytest.mark.parametrize(("style", "depth"), [("agent", 1), ("subgraph", 2), ("forgetful_subgraph", 1)])
def test_a_call_shows_the_innermost_state_that_was_kept(scene, style, depth):
    task = scene.start(style, "Hello.")
    scene.answer(task)
    found = state(scene, task, seq_of(scene, task, "model.finished"))
    assert len(found["path"]) == depth
    assert [(each["after"]["role"], each["after"]["content"]) for each in found["changes"]] == [
        ("assistant", "Hello.")
    ]


def test_a_step_that_never_finished_is_not_given_the_next_turn_as_its_change(scene):
    task = scene.start("agent", call("refund", key=scene.key, amount=1), "Fine.")
    scene.api.pending(task)
    scene.api.post(f"tasks/{task['id']}/cancel/")
    scene.answer(scene.api.submit("agent", "Never mind", thread=task["thread"]))
    assert state(scene, task, seq_of(scene, task, "approval.requested"))["after"] is None


def test_a_graphs_own_types_and_delta_channels_are_read_as_plain_data(either):
    task = either.api.until(either.api.submit("packing", {"items": ["tea"]}), "succeeded")
    assert state(either, task, 1)["after"] == {
        "items": {"snapshot": None, "updates": [["tea"], ["box"]]},
        "label": {"weight": "1.50", "sent": "2030-01-02"},
    }


def test_a_viewer_gets_the_state_and_the_comparison_redacted(scene):
    tasks = [scene.api.submit("agent", f"{scene.model.script('Hi.')} {PHONE} {word}") for word in "ab"]
    for role, told in [("operator", True), ("viewer", False)]:
        assert (PHONE in str(compared(scene, *tasks, role)["rows"])) is told
        assert (PHONE in str(state(scene, tasks[0], 1, role))) is told


def test_a_requester_cannot_compare_their_task_with_a_hidden_one(scene):
    own, hidden = (scene.stack.api(role).submit("changing", scene.key) for role in ("requester", "operator"))
    for left, right in [(own, hidden), (hidden, own)]:
        assert (
            scene.stack.api("requester").get(f"tasks/{left['id']}/compare/{right['id']}/").status_code == 404
        )


def test_two_runs_that_do_the_same_do_not_differ_whatever_their_ids_and_order(scene):
    calls = [call("lookup", key=scene.key, page=page) for page in range(4)]
    prompt = scene.model.script(calls, "Done.", calls, "Done.")
    left = scene.api.until(scene.api.submit("agent", prompt))
    for right in (scene.api.until(scene.api.submit("agent", prompt)), scene.api.replay(left)):
        found = compared(scene, left, right)
        assert (found["first_difference"], found["output_changes"], len(found["rows"])) == (None, [], 12)


def test_a_replay_does_not_differ_by_the_order_in_which_sub_agents_ran(scene):
    def research(body):
        job, *later = body["messages"]
        if later:
            return f"Found {job['content'][0]}."
        if job["content"].startswith("0"):  # The first to start is the last to go on.
            wait_for(lambda: len(scene.requests()) >= 5)
        return call("ResearchComplete")

    task = scene.start("researchers_side_by_side", research)
    scene.answer(task)
    found = compared(scene, task, scene.api.replay(task))
    assert [row for row in found["rows"] if row["differs"]] == []
    assert sum(row["left"]["name"] == "ResearchComplete" for row in found["rows"]) == 3


def test_subgraphs_that_run_one_after_the_other_differ_by_their_order(scene):
    scene.answer(task := scene.start("swaps_its_subgraphs"))
    assert first(compared(scene, task, scene.api.replay(task)))[2] == ["path"]


def test_a_replay_does_not_differ_by_the_questions_that_it_skips(scene):
    task = scene.start("any_value")
    scene.decide(task, "respond", value="Blue")
    scene.answer(task)
    assert compared(scene, task, scene.api.replay(task))["first_difference"] is None


def test_the_first_difference_is_the_cause_and_not_the_node_that_it_stopped(scene):
    task = scene.start("changing")
    scene.answer(task)
    scene.release(f"{scene.key}-arguments")
    again = compared(scene, task, scene.api.submit("changing", scene.key))
    assert first(again)[:2] == ("lookup", "lookup")
    assert again["rows"][1]["changes"][0] == {
        "path": ["arguments", "page"],
        "kind": "changed",
        "before": 1,
        "after": 2,
    }
    assert first(compared(scene, task, scene.api.replay(task))) == ("lookup", None, ["path"])


def test_a_fork_is_compared_from_where_it_began(scene):
    task = paid_claim(scene)
    fork = scene.api.fork(task, node_start(scene, task, "prepare"), state={"amount": 500})
    found = compared(scene, task, fork)
    assert [row["left"]["name"] for row in found["rows"] if row["inherited"]] == ["check"]
    assert first(found) == ("prepare", "decline", ["path"])
    assert first(compared(scene, fork, task)) == ("decline", "prepare", ["path"])
    assert ["output", "amount"] in [change["path"] for change in found["output_changes"]]
