import threading

from tests.harness import wait_for
from tests.harness.model import Reply, call


def test_at_l2_a_write_asks_and_a_read_does_not(either):
    either.api.set_level("L2")
    task = either.start("agent", call("lookup", key=either.key), call("note", key=either.key), "Done.")
    (approval,) = either.api.pending(task)
    either.api.set_level("L3")
    assert (approval["tool"], either.done()) == ("note", ["lookup"])
    assert either.api.pending(task) == [approval]  # Raising the level approves nothing.


def test_an_agents_own_level_binds_only_that_agent(scene):
    scene.api.set_level("L2", "agent")
    scene.api.pending(scene.start("agent", call("note", key=scene.key), "Done."))
    scene.answer(scene.start("tool_node", call("note", key=scene.key), "Done."))
    assert scene.done() == ["note"]


def test_l1_holds_a_running_task_at_its_next_gate_and_leaving_l1_resumes_it(either):
    hold = threading.Event()
    task = either.start("agent", Reply(calls=[call("note", key=either.key)], hold=hold), "Done.")
    wait_for(either.requests)
    either.api.set_level("L1")
    hold.set()
    assert either.api.until(task, "held")["stop_reason"] == "level_off"
    assert either.done() == []
    assert either.api.post(f"tasks/{task['id']}/resume/").status_code == 409

    either.api.set_level("L3")
    assert either.answer(task) == "Done."
    assert (either.done(), len(either.requests())) == (["note"], 2)


def test_an_action_approved_at_l1_waits_for_the_level(scene):
    task = scene.start("agent", call("refund", key=scene.key, amount=1), "Done.")
    scene.api.pending(task)
    scene.api.set_level("L1")
    scene.decide(task)
    scene.api.until(task, "held")
    assert scene.done() == []
    scene.api.set_level("L2")
    scene.answer(task)
    assert scene.done() == ["refund"]


def test_a_task_made_at_l1_stays_with_people_and_the_agent_learns_their_answer(scene):
    scene.api.set_level("L1")
    first = scene.api.submit("agent", "Where is it?")
    scene.api.set_level("L3")
    assert scene.api.task(first)["status"] == "manual"
    second = scene.start("agent", "You are welcome.", thread=first["thread"])
    scene.api.post(f"tasks/{first['id']}/complete/", json={"answer": "On its way."})
    scene.answer(second)
    assert [each["content"] for each in scene.requests()[0]["messages"]] == [
        "Where is it?",
        "On its way.",
        scene.prompt,
    ]
