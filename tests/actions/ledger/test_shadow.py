import pytest

from tests.harness.model import call


@pytest.mark.parametrize("agent", ["agent", "hand_written", "batched", "per_call"])
def test_reads_run_and_actions_neither_ask_nor_run(scene, agent):
    key = scene.key
    scene.api.set_level("L2")
    calls = [call("lookup", key=key), call("note", key=key), call("refund", key=key, amount=9)]
    task = scene.start(agent, [*calls, call("wipe", key=key)], "Done.", mode="shadow")
    assert scene.answer(task) == "Done."
    assert scene.done() == ["lookup"]
    found, note, refund, wipe = scene.told()
    assert (found, note) == (f"found {key}", refund)
    assert "not carried out" in refund
    assert "forbidden" in wipe
    assert scene.api.all("approvals/", task=task["id"]) == []


def test_a_node_classed_as_an_action_does_not_run(scene):
    scene.api.until(scene.start("acting_node", mode="shadow"), "succeeded")
    assert "mail" not in scene.done()


def test_the_store_is_read_and_not_written(scene):
    modes = ["live", "shadow", "shadow", "live"]
    assert [scene.answer(scene.start("counts_visits", mode=mode)) for mode in modes] == ["1", "2", "2", "2"]


def test_a_hand_over_ends_the_task_and_fills_no_queue(scene):
    assert scene.api.until(scene.start("hand_over", mode="shadow"))["stop_reason"] == "handed_over"


def test_a_live_thread_takes_no_shadow_task(scene):
    body = {"agent": "changing", "input": "x", "thread": scene.start("changing")["thread"], "mode": "shadow"}
    assert scene.api.post("tasks/", json=body).status_code == 400
