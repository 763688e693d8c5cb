"""kill -9, with several tasks caught at different points, since each restart takes seconds."""

import threading
from contextlib import suppress

import psycopg
import pytest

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

    assert wait_for(ended, timeout=120)["stop_reason"] == "worker_lost"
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
def test_a_worker_frozen_halfway_through_a_batch_does_not_block_the_takeover(cluster):
    """Between a pipeline's statements PostgreSQL counts a session as active, so its idle time-out never fires."""
    task, stack = cluster.start("agent", call("refund", key=cluster.key, amount=1), "Done."), cluster.stack
    cluster.api.pending(task)
    with suppress(psycopg.OperationalError), psycopg.connect(stack.env["DATABASE_URL"]) as frozen:
        stack.query(
            "UPDATE console_task SET status = 'running', lease_until = now() + '2 s' WHERE id = %s",
            [task["id"]],
        )
        frozen.execute("SET LOCAL idle_in_transaction_session_timeout = 500")
        with frozen.pipeline():
            frozen.execute(
                "SELECT 1 FROM console_task WHERE id = %s FOR NO KEY UPDATE", [task["id"]]
            ).fetchall()
            wait_for(lambda: cluster.events(task, "lease.lost"), 15, "the takeover")
    assert cluster.events(task, "lease.lost")
    cluster.decide(task)
    assert cluster.answer(task) == "Done."
