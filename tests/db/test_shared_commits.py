"""Tasks share their transactions, and must not share their troubles."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from console.db.locks import _POLICY, _RATE_LIMITS
from tests.db.batch_checks import CHECKS
from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.harness.scene import Scene, class_tools


@pytest.fixture
def held_at_the_model(production, model):
    """Six tasks, each about to be told to write a note; and what lets them go on."""
    hold, scenes = threading.Event(), [Scene(class_tools(production), model) for _ in range(6)]
    for scene in scenes:
        scene.task = scene.start("agent", Reply(calls=[call("note", key=scene.key)], hold=hold), "Done.")
    wait_for(lambda: all(scene.requests() for scene in scenes), what="the model calls")
    return scenes, hold


@contextmanager
def locking(stack, sql, *params):
    with psycopg.connect(stack.postgres.url(stack.database)) as other:
        other.execute(sql, params)
        yield


def assert_whole(scene):
    assert scene.answer(scene.task) == "Done."
    assert scene.done() == ["note"]
    kinds = [event["kind"] for event in scene.api.events(scene.task)]
    counted = ("model.started", "model.finished", "tool.started", "tool.finished", "task.running")
    assert [kinds.count(kind) for kind in counted] == [2, 2, 1, 1, 1]
    assert scene.api.task(scene.task)["usage"]["model_calls"] == 2


def test_rows_that_are_held_back_are_written_like_any_others(stack):
    done = stack.manage("shell", "-v0", "-c", "from tests.db.batch_checks import main; main()")
    assert done.stdout.splitlines() == [f"{check.__name__} passed" for check in CHECKS], done.stderr


def test_a_write_that_the_database_refuses_fails_only_its_own_task(production, held_at_the_model):
    (*others, refused), hold = held_at_the_model
    production.query(f"ALTER TABLE console_call ADD CONSTRAINT odd CHECK (args ->> 'key' != '{refused.key}')")
    try:
        # Their writes pile up behind this lock, and then go into one transaction.
        with locking(production, "SELECT pg_advisory_xact_lock(%s::bigint)", _POLICY):
            others[0].api.submit("agent", others[0].model.script("Hello."))
            blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            wait_for(lambda: production.query(blocked), what="the worker to wait")
            hold.set()
            since = "AND query_start < now() - interval '1 s'"
            wait_for(
                lambda: production.query(
                    f"SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' {since}"
                )
            )
        failed = refused.api.until(refused.task, "failed")
    finally:
        production.query("ALTER TABLE console_call DROP CONSTRAINT odd")
    assert "could not be recorded" in failed["stop_detail"]
    assert refused.done() == []
    for scene in others:
        assert_whole(scene)


def test_a_task_whose_row_is_locked_waits_alone(production, held_at_the_model):
    (locked, *others), hold = held_at_the_model
    with locking(production, "SELECT 1 FROM console_task WHERE id = %s FOR NO KEY UPDATE", locked.task["id"]):
        hold.set()
        for scene in others:
            assert_whole(scene)
        assert locked.done() == []
    assert_whole(locked)


def test_a_write_that_waits_for_another_row_holds_up_neither_other_tasks_nor_a_change_of_level(
    production, held_at_the_model, model
):
    scenes, hold = held_at_the_model
    paced = Scene(production, model)
    with (
        paced.setting("provider", "default", requests_per_minute=60_000),
        locking(production, "SELECT pg_advisory_xact_lock(%s::bigint)", _RATE_LIMITS),
    ):
        paced.task = paced.start("agent", call("note", key=paced.key), "Done.")
        wait_for(lambda: production.query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory'"))
        hold.set()
        for scene in scenes:
            scene.wait_for_effect("note")
        paced.api.set_level("L3")
        assert paced.requests() == []
    for scene in (paced, *scenes):
        assert_whole(scene)


def test_a_task_whose_result_cannot_be_stored_does_not_succeed_without_it(production, model):
    scene = Scene(production, model)
    production.query(f"ALTER TABLE console_task ADD CONSTRAINT odd CHECK (answer != '{scene.key}')")
    try:
        ended = scene.api.until(scene.start("agent", scene.key), "failed")
    finally:
        production.query("ALTER TABLE console_task DROP CONSTRAINT odd")
    assert "could not be recorded" in ended["stop_detail"]


def test_a_call_outlives_its_provider(either):
    hold = threading.Event()
    task = either.start("agent", Reply("Done.", hold=hold))
    wait_for(either.requests, what="the model call")
    made = [either.events(task, "model.started")[0]["call"]]
    either.stack.query(
        "UPDATE console_call SET provider_id = NULL WHERE id = %s", made
    )  # As a deletion does.
    hold.set()
    assert either.answer(task) == "Done."
    assert either.stack.query("SELECT provider_id FROM console_call WHERE id = %s", made) == [(None,)]


def test_a_change_of_level_that_waits_for_its_agents_row_holds_up_no_task(production, held_at_the_model):
    scenes, hold = held_at_the_model
    body = {"level": "L3", "reason": "As before.", "agent": "sleeper"}
    with ThreadPoolExecutor() as threads:
        with locking(production, "SELECT 1 FROM console_agent WHERE name = 'sleeper' FOR NO KEY UPDATE"):
            change = threads.submit(production.api().put, "level/", json=body)
            waiting = "wait_event = 'transactionid' AND datname = current_database()"
            wait_for(lambda: production.query(f"SELECT 1 FROM pg_stat_activity WHERE {waiting}"))
            hold.set()
            for scene in scenes:
                assert_whole(scene)
            assert not change.done()
        assert change.result().status_code == 200
