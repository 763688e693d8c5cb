"""Checks of `console.db` that need a stack's own database. Each runs in a transaction that is undone."""

import json
import re
import traceback
from contextlib import suppress
from decimal import Decimal
from unittest.mock import patch

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.forms import model_to_dict
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console import db
from console.actions.ledger import model_calls, tool_calls
from console.actions.tasks import leases
from console.actions.tasks.submissions import submit_task
from console.actions.tasks.transactions import lock_task
from console.models import Agent, Call, Event, Task
from console.policy.lifecycle import Status, Stop
from console.process_state import this_process
from console.queries.providers import Route
from tests.harness.leases import claim

ODD_TEXT = "100% %s \\x00 \\ \"' 木琴 🙂 \u2028\n"
ODD_JSON = [None, "", "null", ODD_TEXT, 2**70, -0.5, 1e-9, True, [], {}, {ODD_TEXT: [None, {"a": "1"}]}]


def _task():
    agent = Agent.objects.get_or_create(name="gathered", queue="gathered")[0]
    agent.rules.update_or_create(name="lookup", defaults={"risk": "read"})
    return submit_task(agent.name, "Go.", actor=User.objects.get(username="operator"))


def _stored(call):
    row = model_to_dict(Call.objects.get(pk=call.pk), exclude=["id", "key"])
    return row | {"result": bytes(Call.objects.get(pk=call.pk).result)}


def rows_are_stored_as_the_orm_stores_them():
    task = _task()
    for number, value in enumerate(ODD_JSON):
        fields = {
            "args": value,
            "value": value,
            "message": ODD_TEXT,
            "result": bytes(range(256))[: number * 26],
        }
        fields |= {"cost": Decimal("1E-8") * number, "started_at": timezone.now(), "status": Call.Status.DONE}
        saved, inserted = (
            task.calls.create(key=f"a{number}", **fields),
            Call(task=task, key=f"b{number}", **fields),
        )
        updated = task.calls.create(key=f"c{number}", args="old", value="old")
        vars(updated).update(fields)
        with db.batch():
            db.insert(inserted, needs_id=True)
            db.update(updated, fields)
        assert _stored(saved) == _stored(inserted) == _stored(updated), value


def an_update_leaves_other_columns_alone():
    first, second = _task(), _task()
    first.node = second.node = "here"
    first.answer = second.answer = "said"
    with db.batch():
        db.update(first, ["node"])
        db.update(second, ["answer"])
    stored = (
        Task.objects.filter(agent=first.agent).order_by("created_at").values_list("node", "answer", "input")
    )
    assert list(stored) == [("here", "", first.input), ("", "said", second.input)]


def a_transaction_reads_what_it_wrote_and_ids_rise():
    task = _task()
    with db.batch() as batch:
        batch.size = 5
        db.insert(call := Call(task=task, key="first"), needs_id=True)
        for status in ("started", "done"):
            call.status = status
            db.update(call, ["status"])
        assert task.calls.get().status == "done"
        task.calls.create(key="second")
        db.insert(Call(task=task, key="third"), needs_id=True)
    assert [call.key for call in task.calls.order_by("id")] == ["first", "second", "third"]


def a_savepoint_undoes_only_its_own_rows():
    task = _task()
    with db.batch():
        db.insert(Event(task=task, seq=10))
        with suppress(KeyError), transaction.atomic():
            db.insert(Event(task=task, seq=11))
            raise KeyError
        db.insert(Event(task=task, seq=12))
    assert [event.seq for event in task.events.all()] == [1, 10, 12]


def any_query_sees_the_buffered_rows():
    task = _task()
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY VIEW happenings AS SELECT seq FROM console_event")
        with db.batch():
            db.insert(Event(task=task, seq=7001))
            cursor.execute("SELECT count(*) FROM happenings WHERE seq = 7001")
            assert cursor.fetchone() == (1,)


def a_prepared_query_sends_the_buffered_rows_only_if_it_could_see_them():
    task = _task()
    events = db.Prepared(lambda: Task.objects.filter(events__seq=7002).values_list("title"))
    agents = db.Prepared(lambda: Agent.objects.filter(name="gathered").values_list("pk"))
    with db.batch():
        db.insert(Event(task=task, seq=7002))
        with CaptureQueriesContext(connection) as made, db.batch():
            assert agents.rows() == [(task.agent_id,)]
        assert len(made) == 1, made.captured_queries
        with db.batch():
            assert events.rows() == [(task.title,)]


def json_that_is_changed_in_place_is_saved():
    task = _task()
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        locked.nodes.append("by a person")
    (lease,) = map(leases.lease_of, claim("w", 1))
    for count in (1, 2):  # The second time, the task comes from the lease's cache.
        with leases.write_transaction([lease], lock_timeout=1) as held:
            held[lease].counters.setdefault("graph", {})["calls"] = count
    task.refresh_from_db()
    assert (task.nodes, task.counters) == (["by a person"], {"graph": {"calls": 2}})


def a_deeply_nested_input_does_not_keep_tasks_from_being_claimed():
    deep, other = _task(), _task()
    Task.objects.filter(pk=deep.pk).update(input=json.loads("[" * 300 + "]" * 300))
    assert {task.pk for task in claim("w", 2)} == {deep.pk, other.pk}


def thirty_tasks_take_as_many_statements_as_one():
    def statements(count):
        for _ in range(count):
            _task()
        with CaptureQueriesContext(connection) as made:
            held = [leases.lease_of(task) for task in claim("w", count)]
            assert len(held) == count
            request = model_calls.CallRequest(
                Call(kind="model", key="m"), Route("m", "http://m"), [{"content": "a"}], 1, 0, ""
            )
            with leases.write_transaction(held, lock_timeout=1) as tasks:
                ask = {"inside_action": False, "first_in_line": True}
                admissions = {lease: model_calls.begin(task, request, **ask) for lease, task in tasks.items()}
            with leases.write_transaction(held, lock_timeout=1) as tasks:
                for lease, task in tasks.items():
                    model_calls.finish(task, request, admissions[lease], b"", {}, model_calls.Usage(1, 1))
                    draft = Call(kind="tool", name="lookup", key="t", digest="d", args={})
                    admission = tool_calls.begin(
                        task, draft, tool_calls.ToolDefinition("", {}), inside_action=False
                    )
                    assert admission.call.status == "started"
            with leases.write_transaction(held, lock_timeout=1) as tasks:
                for task in tasks.values():
                    leases.release(task, Stop(Status.SUCCEEDED))
        return len(made)

    statements(1)
    if connection.vendor == "postgresql":
        assert statements(1) == statements(30)
    else:
        assert statements(30) < 30 * statements(1)


def what_is_kept_as_a_setting_comes_from_tables_that_change_the_mark():
    if connection.vendor != "postgresql":
        return
    read_tables, cached = set(), db.Batch.cached

    def watching(batch, read, args, *, is_setting):
        def note(run, sql, *rest):
            read_tables.update(re.findall(r'(?:FROM|JOIN) "(\w+)"', sql) if is_setting else ())
            return run(sql, *rest)

        with connection.execute_wrapper(note):
            return cached(batch, read, args, is_setting=is_setting)

    with patch.object(db.Batch, "cached", watching):
        thirty_tasks_take_as_many_statements_as_one()
    marked = db.execute(
        "SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = 'console_settings_changed'"
    )
    assert {"console_toolrule", "console_levelchange"} <= read_tables <= {name for (name,) in marked}, (
        read_tables
    )


CHECKS = [
    rows_are_stored_as_the_orm_stores_them,
    an_update_leaves_other_columns_alone,
    a_transaction_reads_what_it_wrote_and_ids_rise,
    a_savepoint_undoes_only_its_own_rows,
    any_query_sees_the_buffered_rows,
    a_prepared_query_sends_the_buffered_rows_only_if_it_could_see_them,
    json_that_is_changed_in_place_is_saved,
    a_deeply_nested_input_does_not_keep_tasks_from_being_claimed,
    thirty_tasks_take_as_many_statements_as_one,
    what_is_kept_as_a_setting_comes_from_tables_that_change_the_mark,
]


def main():
    this_process.queues = ["gathered"]
    for check in CHECKS:
        with transaction.atomic():
            try:
                check()
                print(check.__name__, "passed")
            except Exception:
                traceback.print_exc()
            transaction.set_rollback(True)
