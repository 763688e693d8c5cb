"""kill -9, with several tasks caught at different points, since each restart takes seconds."""

import threading

import psycopg
import pytest

from tests.faults.frozen_transactions import POINTS
from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.harness.scene import Scene


# Not marked slow, so that every run of the tests kills a worker in the middle of an approved action.
def test_after_a_kill_nothing_is_lost_and_no_action_is_repeated_unasked(single):
    happened, again, never, idempotent, read, thinking, waiting, entry, node = (
        Scene(single.stack, single.model) for _ in range(9)
    )
    tasks = {
        scene: scene.start("agent", call("note", key=scene.key), call(tool, key=scene.key), "Done.")
        for scene, tool in [
            *((scene, "slow_note") for scene in (happened, again, never)),
            (idempotent, "keyed_note"),
            (read, "slow_lookup"),
        ]
    }
    tasks[thinking] = thinking.start("agent", Reply("Lost.", hold=threading.Event()), "Done.")
    tasks[waiting] = waiting.start("agent", call("refund", key=waiting.key, amount=1), "Done.")
    tasks[entry] = entry.start("acts_at_once")
    node.key = f"slow{node.key}"
    tasks[node] = node.start("acting_node")
    node.decide(tasks[node])
    for scene in (happened, again, never, idempotent, read):
        wait_for(lambda scene=scene: len(scene.effects()) == 2)
    wait_for(lambda: thinking.requests() and entry.effects() and node.effects())
    waiting.api.pending(tasks[waiting])

    single.stack.stop()
    for scene in tasks:
        scene.release()
    single.stack.start()

    approval = happened.decide(tasks[happened], "respond", message="It is in the book.")
    assert (approval["kind"], approval["tool"], approval["args"]) == (
        "in_doubt",
        "slow_note",
        {"key": happened.key},
    )
    assert " UTC on worker " in approval["reason"]
    again.decide(tasks[again], "approve")
    never.decide(tasks[never], "reject")
    waiting.decide(tasks[waiting])
    assert entry.decide(tasks[entry], "respond")["kind"] == "in_doubt"
    assert node.decide(tasks[node], "respond", value={"messages": [["ai", "by hand"]]})["kind"] == "in_doubt"
    for scene, task in tasks.items():
        scene.answer(task)

    assert (happened.done(), happened.told()[-1]) == (["note", "slow_note"], "It is in the book.")
    assert again.done() == ["note", "slow_note", "slow_note"]
    assert (never.done(), "did not take effect" in never.told()[-1]) == (["note", "slow_note"], True)
    assert read.done() == ["note", "slow_lookup", "slow_lookup"]
    first, second = (each["idempotency_key"] for each in idempotent.effects("keyed_note"))
    assert first == second is not None
    assert (waiting.done(), entry.done(), node.done()) == (["refund"], ["slow_note"], ["mail"])
    assert node.answer(tasks[node]) == "after by hand"
    assert thinking.api.task(tasks[thinking])["usage"]["model_calls"] == 2  # The lost call still counts.

    other = Scene(single.stack, single.model)
    other.release()
    other.answer(other.start("agent", call("keyed_note", key=other.key), "Done."))
    assert other.effects()[0]["idempotency_key"] != first


@pytest.mark.slow
def test_a_frozen_worker_that_wakes_after_a_takeover_performs_and_writes_nothing(cluster):
    task = cluster.start("sleeper")
    cluster.wait_for_effect("sleeper")
    frozen = next(each for each in cluster.stack.workers if each.pid == cluster.effects()[0]["worker"])
    frozen.freeze()
    try:
        cluster.wait_for_effect("sleeper", 2)
        cluster.release()
        assert cluster.answer(task) == "noted"

        def written():
            tables = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
            rows = [
                cluster.stack.query(f"SELECT * FROM {t} WHERE thread_id = %s", [task["thread"]])
                for t in tables
            ]
            return rows, cluster.api.events(task), cluster.api.task(task)

        before = written()
    finally:
        frozen.thaw()
    wait_for(lambda: f"Task {task['id']} is left to the sweep" in frozen.log())
    assert written() == before
    assert [each["pid"] for each in cluster.effects("note")] == [cluster.effects("sleeper")[1]["pid"]]


@pytest.mark.slow
def test_a_task_that_keeps_killing_its_worker_is_ended(cluster):
    task = cluster.start("kills_its_worker")

    def ended():
        if not any(worker.running for worker in cluster.stack.workers):
            for worker in cluster.stack.workers:
                worker.start(wait=False)  # It may be dead again before it is seen to be ready.
        return (now := cluster.api.task(task))["status"] == "failed" and now

    assert wait_for(ended)["stop_reason"] == "worker_lost"
    assert 3 <= len(cluster.effects("kill")) <= 4  # The first run may have got as far as a checkpoint.


@pytest.mark.slow
def test_a_call_longer_than_the_lease_runs_once(cluster):
    task = cluster.start("agent", call("slow_note", key=cluster.key), "Done.")
    cluster.wait_for_effect("slow_note")
    ((first_expiry,),) = cluster.stack.query(
        "SELECT lease_until FROM console_task WHERE id = %s", [task["id"]]
    )
    wait_for(lambda: cluster.stack.query("SELECT now() > %s + interval '1.5 s'", [first_expiry])[0][0])
    cluster.release()
    cluster.answer(task)
    assert (cluster.done(), cluster.events(task, "lease.lost")) == (["slow_note"], [])
    assert len(cluster.events(task, "tool.slow")) == 1


@pytest.mark.slow
def test_a_transaction_that_is_frozen_at_any_point_does_not_block_the_takeover(cluster):
    scenes = [Scene(cluster.stack, cluster.model) for _ in POINTS]
    tasks = [scene.start("agent", call("refund", key=scene.key, amount=1), "Done.") for scene in scenes]
    ids = [cluster.api.pending(task) and task["id"] for task in tasks]
    with psycopg.connect(cluster.stack.env["DATABASE_URL"]) as administrator:
        ended = cluster.start("agent", "Done.")
        cluster.answer(ended)
        administrator.execute("SELECT 1 FROM console_task WHERE id = %s FOR UPDATE", [ended["id"]])
        program = f"from tests.faults.frozen_transactions import holding_leases; holding_leases({ids})"
        done = cluster.stack.manage("shell", "-v0", "-c", program)
        assert done.stdout.splitlines() == [f"{point.__name__} was ended" for point in POINTS], done.stderr
        assert administrator.execute("SELECT 'still open'").fetchone() == ("still open",)
    for scene, task in zip(scenes, tasks, strict=True):
        wait_for(lambda task=task: cluster.events(task, "lease.lost"), what="the takeover")
        scene.decide(task)
        assert (scene.answer(task), scene.done()) == ("Done.", ["refund"])


@pytest.mark.slow
def test_a_frozen_transaction_is_ended_though_no_lease_has_expired(cluster):
    program = "from tests.faults.frozen_transactions import registering; registering('sleeper')"
    done = cluster.stack.manage("shell", "-v0", "-c", program)
    assert done.stdout == "registering was ended\n", done.stderr


@pytest.mark.slow
def test_a_worker_that_still_acts_on_a_lost_lease_takes_over_from_its_dead_successor(cluster):
    task, stack = cluster.start("agent", call("slow_note", key=cluster.key), "Done."), cluster.stack
    cluster.wait_for_effect("slow_note")
    successor = next(each for each in stack.workers if each.pid != cluster.effects()[0]["worker"])
    successor.freeze()
    try:
        stack.query(
            "UPDATE console_task SET fence = fence + 2, lease_until = now() WHERE id = %s", [task["id"]]
        )
        (approval,) = wait_for(
            lambda: cluster.api.all("approvals/", task=task["id"], status="pending"), 15, "the takeover"
        )
    finally:
        successor.thaw()
        cluster.release()
    assert approval["kind"] == "in_doubt"
    cluster.decide(task, "respond", message="It happened.")
    assert (cluster.answer(task), cluster.done()) == ("Done.", ["slow_note"])
