"""The transaction that every change to a task runs in.

The task's row lock comes first, always. It orders the task's events, approvals and ledger rows, so that two
operators, or an operator and a worker, see each other's change.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console import db
from console.actions import wakeups
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import NotFound
from console.models import Approval, Call, Event, Task
from console.notifications.actions.triggers import ANY_CHANNEL, notify_events
from console.policy.causes import in_english
from console.policy.lifecycle import Status, Stop
from console.protocol.causes import Cause
from console.protocol.values import mask_secrets, to_masked_json
from console.server.actions.progress import follow_task

_LARGE_FIELDS = ("input", "output", "agent__input_schema", "agent__outline")


def _locking(tasks: QuerySet[Task], *, skip_locked: bool = False) -> QuerySet[Task]:
    locking = tasks.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)
    return locking.select_related("agent").defer(*_LARGE_FIELDS).annotate(**{"any_channel": ANY_CHANNEL})


_lock_by_id = db.Prepared(lambda *, task: _locking(Task.objects.filter(pk=task).order_by()))
_pending = db.Prepared(
    lambda *, task: Approval.objects.pending().filter(task=task).values_list("pk").order_by()[:2]
)


@contextmanager
def lock_task(tasks: QuerySet[Task] | UUID, *, skip_locked: bool = False) -> Iterator[Task]:
    """Lock the first of `tasks`, or the one with this id, and on exit save it with its recorded events."""
    with lock_tasks(tasks, 1, skip_locked=skip_locked) as locked:
        if not locked:
            raise NotFound(_("There is no such task."))
        yield locked[0]


@contextmanager
def lock_tasks(tasks: QuerySet[Task] | UUID, limit: int, *, skip_locked: bool) -> Iterator[Sequence[Task]]:
    """For more than one, skip those that are locked: two callers could otherwise wait for each other."""
    with short_transaction(), db.batch():
        if isinstance(tasks, UUID):
            locked = _lock_by_id.all(task=tasks)
        else:
            locked = [*_locking(tasks, skip_locked=skip_locked)[:limit]]
        with save_on_exit(locked):
            yield locked


@contextmanager
def save_on_exit(tasks: Collection[Task]) -> Iterator[None]:
    """On exit, save the changed fields and the recorded events of these locked tasks."""
    leased = [task for task in tasks if task.lease_until]
    with db.saving_changes(tasks):
        yield
        for task in tasks:
            released = task.lease_until is None and task in leased
            has_news = task.client and (released or _changes_status(task.unsaved_events))
            if has_news and (stop := follow_task(task)):
                set_status(task, stop)
                follow_task(task)
    for task in tasks:
        save_events(task)


def record_event(task: Task, kind: str, /, **data: Any) -> Event:
    task.last_seq += 1
    event = Event(task_id=task.pk, seq=task.last_seq, kind=kind, data=to_masked_json(data), at=clock.now())
    task.unsaved_events.append(event)
    return event


def record_limit(task: Task, limit: str, cause: Cause) -> None:
    """Record what a limit did, and why. A limit that stops the task is reported in the stop's event."""
    record_event(task, "limit.applied", limit=limit, **detail_of(cause))


def detail_of(cause: Cause) -> dict[str, Any]:
    """The keys in which an event has its cause."""
    return {"detail": in_english(cause), "cause": cause.sentences}


def save_events(task: Task) -> None:
    if events := task.unsaved_events:
        for event in events:
            db.insert(event)
        notify_events(task, events)
        if events[0].seq > 1:  # A new task cannot have subscribers yet.
            wakeups.task_changed(task.pk)
        if _changes_status(events):
            wakeups.console_changed()
        events.clear()


def _changes_status(events: list[Event]) -> bool:
    return any(event.kind.startswith(("task.", "approval.")) for event in events)


def set_status(task: Task, stop: Stop, /, **data: Any) -> None:
    """Set the task's status. QUEUED and WAITING both mean: wait if an approval is pending, else queue."""
    previous, status = task.status, stop.status
    if status in (Status.QUEUED, Status.WAITING):
        status = Status.WAITING if has_pending_approvals(task) else Status.QUEUED
    task.status, task.stop_reason, task.stop_detail = status, stop.reason or "", mask_secrets(stop.detail)
    task.stop_cause = to_masked_json(stop.cause.sentences) if stop.cause else None
    if stop.reason:
        data |= {"stop_reason": stop.reason, **detail_of(stop.cause)}
    task.ended_at = clock.now() if task.ended else None
    task.final_limits = _limits_of(task) if task.ended else None
    if task.ended:
        _close_approvals(task)
    if stop.status == Status.QUEUED:
        # Never moved earlier: a decision or a resume must not cut a provider's back-off short.
        task.not_before = max(task.not_before, clock.now() + timedelta(seconds=stop.delay))
        if task.not_before > clock.now():
            data["not_before"] = task.not_before
    record_event(task, f"task.{status}", **data)
    # Ending a task unblocks the next one in its thread. A worker that ends one checks by itself.
    if status == Status.QUEUED or (task.ended and task.lease_until is None and previous != Status.RUNNING):
        wake_worker_for(task)


def wake_worker_for(task: Task) -> None:
    if task.kept and not task.ended:  # No other may resume it.
        wakeups.wake_worker(task.worker)
    else:
        wakeups.wake_workers(task.pk)


def _limits_of(task: Task) -> dict[str, Any]:
    dollars = task.cost_limit_now
    return task.budget_now._asdict() | {"cost": None if dollars is None else str(dollars)}


def has_pending_approvals(task: Task, *, besides: int | None = None) -> bool:
    """`besides` is the id of one that the caller is about to close."""
    cache = task.lease_cache
    if not (cache.none_pending or task._state.adding):
        cache.none_pending = all(pk == besides for (pk,) in _pending.rows(task=task.pk))
    return not (cache.none_pending or task._state.adding)


def _close_approvals(task: Task) -> None:
    for approval in Approval.objects.pending().filter(task=task.pk) if has_pending_approvals(task) else ():
        if approval.kind == Approval.Kind.IN_DOUBT:
            # Whether the action happened still matters, but an ended task cannot run it again.
            approval.decisions = [decision for decision in approval.decisions if decision != "approve"]
        else:
            approval.status, approval.decided_at = Approval.Status.CANCELLED, clock.now()
            record_event(
                task, "approval.cancelled", approval=approval.pk, call=approval.call_id, tool=approval.tool
            )
        approval.save()


def record_call_event(task: Task, kind: str, call: Call, /, **data: Any) -> None:
    subject = "model" if call.kind == Call.Kind.MODEL else "tool"
    data |= {"via": call.via} if call.via else {}
    event = record_event(
        task, kind, call=call.pk, node=call.node, place=call.place, **{subject: call.name}, **data
    )
    if kind.endswith(".finished") and call.finished_at:  # The write may have waited for the next transaction.
        event.at = call.finished_at
