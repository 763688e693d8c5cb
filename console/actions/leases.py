"""Taking, keeping and giving back the right to run a task."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from console.actions import quotas, wakeups
from console.actions.cards import ask_for_budget, doubt_unfinished_actions
from console.actions.changes import (
    changing,
    end_frozen_transactions,
    locking,
    move,
    record,
    short_transaction,
)
from console.actions.errors import NotFound
from console.models import Agent, Call, Task
from console.models.level import level_in_force
from console.models.prepared import Given, Prepared
from console.policy.levels import Level
from console.policy.lifecycle import ENDED, HAND_ON, LEVEL_OFF, WAIT, Reason, Status, Stop, failure

MOST_LOST_LEASES = 3
RENEWAL_SLACK = 0.25  # A share of the lease.


class LeaseLost(Exception):
    """The fence has moved: the task is no longer this worker's, and nothing was written."""


@dataclass(frozen=True)
class Lease:
    task_id: UUID
    fence: int


def _expiry(task: Task | None = None) -> Any:
    # The database's clock, so that workers need not agree on the time.
    return getattr(task, "now", Now()) + timedelta(seconds=settings.LEASE_SECONDS)


def _due(suspects: bool, background: bool, *queues: str, now: Given) -> QuerySet[Task]:
    due = Task.objects.due(now).in_queues(list(queues)).order_by("background", "turn", "created_at")
    if not background:
        due = due.filter(background=False)
    if not suspects:
        due = due.filter(lost_leases__lt=MOST_LOST_LEASES - 1)
    return due


_any_due = Prepared(lambda *shape, now: _due(*shape, now=now).values_list("pk")[:1])
_first_due = Prepared(lambda *shape, now: locking(_due(*shape, now=now), skip_locked=True))
_still_due = Prepared(lambda *, task, now: Task.objects.due(now).filter(pk=task).values_list("pk").order_by())
_held = Prepared(
    lambda *, task, fence: locking(
        Task.objects.filter(pk=task, fence=fence, lease_until__isnull=False).order_by()
    )
)
_unmade = Prepared(lambda *, task: Call.objects.undecided_or_unmade().filter(task=task)[:1])


def claim_next(worker: str, *, suspects: bool = True, background: bool = True) -> Task | None:
    """Lease the task whose turn it is. A suspect is one that the next lost lease would end."""
    shape = (suspects, background, *settings.QUEUES)
    with suppress(NotFound):
        while _any_due.rows(*shape, now=timezone.now()):  # An idle worker takes no write lock.
            with changing(lambda: _first_due.first(*shape, now=timezone.now())) as task:
                if not _still_due.rows(task=task.pk, now=timezone.now()):
                    continue  # It, or another task of its thread, has changed since the query began.
                if level_in_force(task.agent) == Level.L1 and not task.is_replay:
                    move(task, LEVEL_OFF)
                    continue
                if cooling := quotas.cool_down(task, starting=True):
                    move(task, cooling)
                    continue
                task.fence, task.worker, task.lease_until = task.fence + 1, worker, _expiry(task)
                task.started_at = task.started_at or timezone.now()
                move(task, Stop(Status.RUNNING), worker=worker)
            return task
    return None


@contextmanager
def holding(lease: Lease) -> Iterator[Task]:
    """The transaction of every write that a worker makes. It also renews the lease, to within the slack."""
    entered = False
    try:
        with changing(lambda: _held.first(task=lease.task_id, fence=lease.fence)) as task:
            entered = True
            # Not every time: the column is indexed, so writing it costs PostgreSQL all of the row's index entries.
            if (_expiry(task) - task.lease_until).total_seconds() > settings.LEASE_SECONDS * RENEWAL_SLACK:
                task.lease_until = _expiry(task)
            yield task
    except NotFound:
        if entered:
            raise
        raise LeaseLost from None


def renew(leases: Collection[Lease]) -> list[Lease]:
    """Returns those that were renewed. A locked task is passed over: its holder's write renews it too."""
    with short_transaction():
        tasks = Task.objects.filter(pk__in=[lease.task_id for lease in leases], lease_until__isnull=False)
        rows = tasks.select_for_update(no_key=True, skip_locked=True).values_list("pk", "fence")
        held = [lease for row in rows if (lease := Lease(*row)) in leases]
        Task.objects.filter(pk__in=[lease.task_id for lease in held]).update(lease_until=_expiry())
    return held


def release(task: Task, stop: Stop, /, **data: Any) -> None:
    """Give the lease back. A status that a person set meanwhile stands, unless the run ended the task."""
    task.lease_until = None
    doubt_unfinished_actions(task, "Its worker stopped before it recorded a result.")
    if stop.status == Status.SUCCEEDED and (left := _unmade.first(task=task.pk)):
        detail = f"The graph ended without waiting for its call of {left.name}, which was not carried out."
        stop, data = failure(Reason.ERROR, detail), {}
    if not task.ended:
        stop = _unless_a_person_is_wanted(task, stop)
    if not task.ended and (
        stop.status in ENDED or task.status in (Status.RUNNING, Status.QUEUED, Status.WAITING)
    ):
        move(task, stop, **data)
    else:
        wakeups.task_changed(task.pk)
        wakeups.wake_workers(task.pk)


def _unless_a_person_is_wanted(task: Task, stop: Stop) -> Stop:
    if task.background and stop.status == Status.WAITING and task.approvals.pending().exists():
        return Stop(
            Status.CANCELLED, Reason.HANDED_OVER, "The graph asked a question, and this task asks nobody."
        )
    if not task.live:
        return Stop(Status.CANCELLED, stop.reason, stop.detail) if stop.status == Status.MANUAL else stop
    spent = stop.reason in (Reason.BUDGET_EXCEEDED, Reason.STEP_LIMIT)
    if spent and task.agent.over_budget == Agent.OverBudget.ASK:
        ask_for_budget(task, stop)
        return WAIT
    if stop.reason == Reason.LOOP_DETECTED and task.agent.on_loop == Agent.OnLoop.HAND_OVER:
        return Stop(Status.MANUAL, stop.reason, stop.detail)
    return stop


def take_back_expired(*, sparing: Collection[UUID] = ()) -> None:
    expired = Task.objects.filter(lease_until__lt=Now()).exclude(pk__in=sparing)
    if task_ids := list(expired.order_by().values_list("pk", flat=True)):
        end_frozen_transactions()
    for task_id in task_ids:
        with suppress(NotFound), changing(expired.filter(pk=task_id), skip_locked=True) as task:
            task.fence += 1
            task.lost_leases += 1
            record(task, "lease.lost", worker=task.worker)
            detail = f"Its worker died {task.lost_leases} times in a row, with no progress in between."
            release(
                task, failure(Reason.WORKER_LOST, detail) if task.lost_leases >= MOST_LOST_LEASES else HAND_ON
            )
