import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.model import call


def together(*jobs):
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def refunds(scene, *amounts):
    return [call("refund", key=scene.key, amount=amount) for amount in amounts]


@pytest.mark.parametrize("style", ["agent", "tool_node", "functional"])
def test_of_three_calls_decided_last_to_first_only_the_approved_ones_run(scene, style):
    task = scene.start(style, refunds(scene, 1, 2, 3), "Done.")
    approvals = {approval["args"]["amount"]: approval for approval in scene.api.pending(task, 3)}
    scene.api.decide(approvals[3], "approve")
    scene.api.decide(approvals[2], "reject", message="Too much.")
    assert (scene.api.task(task)["status"], scene.amounts()) == ("waiting", [])
    scene.api.decide(approvals[1], "approve")
    scene.answer(task)
    assert sorted(scene.amounts()) == [1, 3]
    assert "Too much." in scene.told()[1]


def test_of_ten_decisions_at_once_one_counts(either):
    task = either.start("agent", refunds(either, 1), "Done.")
    (approval,) = either.api.pending(task)
    statuses = together(*[lambda: either.api.decide(approval, "approve").status_code] * 10)
    assert sorted(statuses) == [200] + [409] * 9
    either.answer(task)
    assert either.amounts() == [1]


def test_the_last_two_approvals_decided_at_once_resume_the_task_once(either):
    task = either.start("agent", refunds(either, 1, 2), "Done.")
    together(
        *[
            lambda approval=approval: either.api.decide(approval, "approve")
            for approval in either.api.pending(task, 2)
        ]
    )
    either.answer(task)
    assert sorted(either.amounts()) == [1, 2]
    assert len(either.events(task, "task.running")) == 2


def test_a_rejection_at_l2_stands_at_l3_even_if_the_model_asks_again(scene):
    scene.api.set_level("L2")
    task = scene.start("agent", call("note", key=scene.key), call("note", key=scene.key), "Done.")
    (approval,) = scene.api.pending(task)
    scene.api.post(f"tasks/{task['id']}/pause/")
    scene.api.decide(approval, "reject")
    scene.api.set_level("L3")
    scene.api.post(f"tasks/{task['id']}/resume/")
    scene.answer(task)
    assert scene.done() == []


@pytest.mark.parametrize("style", ["agent", "hand_written"])
def test_an_edit_runs_and_the_model_is_told_of_it(scene, style):
    task = scene.start(style, refunds(scene, 100), "Done.")
    scene.decide(task, "edit", args={"key": scene.key, "amount": 10})
    scene.answer(task)
    assert scene.amounts() == [10]
    assert "a person changed" in scene.told()[0]
    assert scene.told()[0].endswith("refunded 10")


def test_an_edit_that_does_not_fit_leaves_the_approval_pending(scene):
    task = scene.start("agent", refunds(scene, 100), "Done.")
    (approval,) = scene.api.pending(task)
    good = {"key": scene.key, "amount": 1}
    for body in [
        {"args": good | {"amount": "lots"}},
        {"args": {"amount": 1}},
        {"args": {"name": "wipe", "args": good}},
        {"args": good, "tool": "wipe"},
        {},
    ]:
        assert scene.api.decide(approval, "edit", **body).status_code == 400, body
    assert scene.api.decide(approval, "approve", args=good).status_code == 400
    assert scene.api.pending(task) == [approval]


def test_a_response_takes_the_place_of_the_result(scene):
    task = scene.start("agent", refunds(scene, 1), "Done.")
    scene.decide(task, "respond", message="I paid it in cash.")
    scene.answer(task)
    assert (scene.done(), scene.told()) == ([], ["I paid it in cash."])


def test_a_model_that_keeps_asking_for_a_rejected_call_is_stopped_without_more_approvals(scene):
    task = scene.start("agent", refunds(scene, 1))
    scene.decide(task, "reject")
    assert scene.api.until(task, "failed")["stop_reason"] == "loop_detected"
    assert (scene.done(), len(scene.events(task, "approval.requested"))) == ([], 1)


def test_an_unclassed_tool_asks_and_a_forbidden_one_is_refused(scene):
    task = scene.start("agent", [call("wipe", key=scene.key), call("unclassed", key=scene.key)], "Done.")
    assert scene.decide(task)["tool"] == "unclassed"
    scene.answer(task)
    assert scene.done() == ["unclassed"]
    assert "forbidden" in scene.told()[0]


def test_arguments_that_the_tool_would_refuse_make_no_approval(scene):
    scene.answer(scene.start("agent", call("refund", key=scene.key, amount="lots"), "Sorry."))
    assert "amount" in scene.told()[0]


def test_an_approved_call_does_not_run_once_its_tool_is_forbidden(scene):
    task = scene.start("factory", call("unclassed", key=scene.key), "Done.")
    (approval,) = scene.api.pending(task)
    rule = "name = 'unclassed' AND agent_id = (SELECT id FROM console_agent WHERE name = 'factory')"
    scene.stack.query(f"UPDATE console_toolrule SET risk = 'forbidden' WHERE {rule}")
    scene.api.decide(approval, "approve")
    scene.answer(task)
    assert scene.done() == []


@pytest.mark.parametrize("style", ["agent", "tool_node"])
def test_after_a_cancel_the_thread_goes_on_with_every_call_paired_with_its_real_result(either, style):
    first = either.start(style, [call("note", key=either.key), *refunds(either, 1)])
    (approval,) = either.api.pending(first)
    assert either.api.post(f"tasks/{first['id']}/cancel/").json()["status"] == "cancelled"
    assert either.api.decide(approval, "approve").status_code == 409

    either.answer(either.start(style, "Hello again.", thread=first["thread"]))
    roles = [message["role"] for message in either.requests()[0]["messages"]]
    assert roles == ["user", "assistant", "tool", "tool", "user"]
    assert either.told()[0] == "noted"
    assert "not carried out" in either.told()[1]
    assert either.done() == ["note"]


def test_an_expired_approval_rejects_and_takes_no_decision(scene):
    scene.stack.query("UPDATE console_agent SET approval_expiry = 1 WHERE name = 'managed_factory'")
    try:
        task = scene.start("managed_factory", refunds(scene, 1), "Never mind.")
        scene.answer(task)
    finally:
        scene.stack.query("UPDATE console_agent SET approval_expiry = NULL")
    (approval,) = scene.api.all("approvals/", task=task["id"])
    assert (approval["status"], scene.api.decide(approval, "approve").status_code) == ("expired", 409)
    assert scene.done() == []
    assert "Nobody decided in time" in scene.told()[0]
