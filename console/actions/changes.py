"""The transaction that every change to a task runs in.

The task's row lock comes first, always. It orders the task's events, cards and ledger rows, so that two
operators, or an operator and a worker, see each other's change.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from console.actions import wakeups
from console.actions.errors import NotFound
from console.actions.known import known
from console.actions.notifications.causes import ANY_CHANNEL, tell_of_events
from console.models import Approval, Event, Task, batch, prepared
from console.models.prepared import Prepared
from console.policy.lifecycle import Status, Stop
from console.policy.values import plain, shown

_BULKY = ("input", "output", "agent__input_schema", "agent__outline")
_pending = Prepared(lambda *, task: Approval.objects.pending().filter(task=task))


@contextmanager
def short_transaction() -> Iterator[None]:
    """A transaction whose locks PostgreSQL takes back if this process freezes inside it."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            # Per transaction, not per session, so that it also holds behind PgBouncer.
            prepared.execute(f"SET LOCAL idle_in_transaction_session_timeout = {_idle_milliseconds()}")
        yield


def end_frozen_transactions() -> None:
    """Those that the idle time-out misses: a client that froze while sending a statement counts as active."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
                AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - %s::interval
                AND pid IN (SELECT pid FROM pg_locks WHERE relation = %s::regclass AND mode = 'RowShareLock')""",
                [f"{_idle_milliseconds()} ms", Task._meta.db_table],
            )


def _idle_milliseconds() -> int:
    return int(max(settings.LEASE_SECONDS / 3, 2) * 1000)


@contextmanager
def changing(tasks: QuerySet[Task], *, skip_locked: bool = False) -> Iterator[Task]:
    """Lock the first of `tasks`, and afterwards save it with the events that were recorded."""
    locked = tasks.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)
    with short_transaction(), batch.gathering():
        first = locked.select_related("agent").defer(*_BULKY).annotate(channels=ANY_CHANNEL)[:1]
        if (task := next(iter(first), None)) is None:
            raise NotFound(_("There is no such task."))
        task.any_channel = task.channels
        with saving([task]):
            yield task


@contextmanager
def saving(tasks: Collection[Task]) -> Iterator[None]:
    """Afterwards, save what has changed of these locked tasks, with the events that were recorded."""
    names, before = batch.columns(Task._meta), [vars(task).copy() for task in tasks]
    yield
    for task, was in zip(tasks, before, strict=True):
        changed = [name for name, value in vars(task).items() if value is not was.get(name, ...)]
        batch.update(task, [name for name in changed if name in names])
        save_events(task)


def record(task: Task, kind: str, /, **data: Any) -> Event:
    task.last_seq += 1
    event = Event(task_id=task.pk, seq=task.last_seq, kind=kind, data=plain(data))
    task.unsaved_events.append(event)
    return event


def note_limit(task: Task, limit: str, detail: str) -> None:
    """Say what a limit did, and why. One that stops the task says so in the stop's own event."""
    record(task, "limit.applied", limit=limit, detail=detail)


def save_events(task: Task) -> None:
    if events := task.unsaved_events:
        for event in events:
            batch.insert(event)
        tell_of_events(task, events)
        if events[0].seq > 1:  # Nobody can be following a task that is new.
            wakeups.task_changed(task.pk)
        if any(event.kind.startswith(("task.", "approval.")) for event in events):
            wakeups.console_changed()
        events.clear()


def move(task: Task, stop: Stop, /, **data: Any) -> None:
    """Give the task a new status. One that may go on waits if it has a pending card, or else is queued."""
    was, status = task.status, stop.status
    if status in (Status.QUEUED, Status.WAITING):
        status = Status.WAITING if pending_cards(task) else Status.QUEUED
    task.status, task.stop_reason, task.stop_detail = status, stop.reason or "", shown(stop.detail)
    if stop.reason:
        data |= {"stop_reason": stop.reason, "detail": stop.detail}
    task.ended_at = timezone.now() if task.ended else None
    if task.ended:
        _close_cards(task)
    if stop.status == Status.QUEUED:
        # Never earlier than it was: a decision or a resume does not cut a provider's back-off short.
        task.not_before = max(task.not_before, timezone.now() + timedelta(seconds=stop.delay))
        if task.not_before > timezone.now():
            data["not_before"] = task.not_before
    record(task, f"task.{status}", **data)
    # The end of a task lets the next one of its thread start. A worker that ends one looks by itself.
    if status == Status.QUEUED or (task.ended and task.lease_until is None and was != Status.RUNNING):
        wakeups.wake_workers(task.pk)


def pending_cards(task: Task) -> list[Approval]:
    return [] if known(task).only_reads or task._state.adding else _pending.all(task=task.pk)


def _close_cards(task: Task) -> None:
    for card in pending_cards(task):
        if card.kind == Approval.Kind.IN_DOUBT:
            # Whether it happened still matters, but nothing is left to run it again.
            card.decisions = [decision for decision in card.decisions if decision != "approve"]
        else:
            card.status, card.decided_at = Approval.Status.CANCELLED, timezone.now()
            record(task, "approval.cancelled", approval=card.pk, call=card.call_id, tool=card.tool)
        card.save()
