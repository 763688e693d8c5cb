"""Taking, keeping and giving back the right to run a task."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import Case, QuerySet, When
from django.db.models.functions import Now
from django.utils import timezone

from console.actions import quotas, wakeups
from console.actions.cards import ask_for_budget, doubt_unfinished_actions
from console.actions.changes import (
    changing,
    end_frozen_transactions,
    move,
    record,
    saving,
    short_transaction,
)
from console.actions.errors import NotFound
from console.actions.known import Known, known
from console.actions.locks import lock_policy, wait_at_most
from console.actions.notifications.causes import ANY_CHANNEL
from console.models import Agent, Call, Task, ToolRule, Version, batch
from console.models.level import overall_level
from console.models.prepared import Among, Given, Prepared
from console.policy.levels import Level, stricter
from console.policy.lifecycle import ENDED, HAND_ON, LEVEL_OFF, WAIT, Reason, Status, Stop, failure

MOST_LOST_LEASES = 3
RENEWAL_SLACK = 0.25  # A share of the lease.
_CLAIMS_AT_ONCE = 32


@dataclass(frozen=True)
class Lease:
    task_id: UUID
    fence: int
    known: Known = field(default_factory=Known, compare=False, repr=False)


def _term() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def _locked(tasks: QuerySet[Task]) -> QuerySet[Task]:
    return tasks.select_for_update(of=["self"], no_key=True, skip_locked=True)


@Prepared
def _first_due(most: int, suspects: bool, background: bool, *queues: str, now: Given) -> QuerySet[Task, Any]:
    """With `most` at 0 it only looks, and takes no lock."""
    due = Task.objects.due(now).in_queues(list(queues)).order_by("background", "turn", "created_at")
    if not background:
        due = due.filter(background=False)
    if not suspects:
        due = due.filter(lost_leases__lt=MOST_LOST_LEASES - 1)
    return _locked(due).defer("output")[:most] if most else due.values_list("pk")[:1]


@Prepared
def _still_due(*, tasks: Given, now: Given) -> QuerySet[Task, Any]:
    # The database's clock, so that workers need not agree on the time.
    return Task.objects.due(now).filter(pk__in=Among(tasks)).values_list("pk", Now()).order_by()


@Prepared
def _held(*, tasks: Given) -> QuerySet[Task, Any]:
    # Not renewed every time: the column is indexed, so writing it costs all of the row's index entries.
    renewed = Case(When(lease_until__lt=Now() + _term() * (1 - RENEWAL_SLACK), then=Now() + _term()))
    leased = Task.objects.filter(pk__in=Among(tasks), lease_until__isnull=False).order_by()
    return _locked(leased).values_list("pk", "fence", "last_seq", "status", renewed)


@Prepared
def _agent(*, agent: Given) -> QuerySet[Agent]:
    agents = Agent.objects.filter(pk=agent).defer("input_schema", "outline").order_by()
    return agents.annotate(overall_level=overall_level(), any_channel=ANY_CHANNEL)


_task = Prepared(lambda *, task: Task.objects.filter(pk=task).defer("input", "output").order_by())
_version = Prepared(lambda *, version: Version.objects.filter(pk=version).order_by())
_NODE_RULES = ToolRule.objects.filter(kind=ToolRule.Kind.NODE).exclude(risk__in=("", "read")).order_by()
_classed_nodes = Prepared(lambda *, agent: _NODE_RULES.filter(agent=agent).values_list("name"))
_EXPIRED = Task.objects.filter(lease_until__lt=Now())
_expired = Prepared(lambda: _EXPIRED.values_list("pk").order_by())
_unmade = Prepared(lambda *, task: Call.objects.undecided_or_unmade().filter(task=task)[:1])


@batch.once
def _present_agent(pk: int) -> Agent:
    (agent,) = _agent.all(agent=pk)
    agent.level_in_force = stricter(vars(agent)["overall_level"] or Level.L3, agent.level)
    return agent


@batch.once
def _version_of(pk: int | None) -> Version | None:
    return _version.first(version=pk)


@batch.once
def _classed_nodes_of(agent: int) -> list[str]:
    return [name for (name,) in _classed_nodes.rows(agent=agent)]


def _attach_agent(task: Task) -> None:
    task.agent = agent = _present_agent(task.agent_id)
    task.any_channel = vars(agent)["any_channel"]


def is_suspect(task: Task) -> bool:
    """The next lost lease would end it."""
    return task.lost_leases >= MOST_LOST_LEASES - 1


def claim(worker: str, room: int, *, suspects: int, background: int) -> Iterator[Task]:
    """Lease the tasks whose turn it is: at most `room`, and of them only so many of these two kinds."""
    while room:
        shape, most = (suspects > 0, background > 0, *settings.QUEUES), min(room, _CLAIMS_AT_ONCE)
        # On SQLite a transaction takes the one write lock, which an idle worker should leave alone.
        if connection.vendor == "sqlite" and not _first_due.rows(0, *shape, now=timezone.now()):
            return
        claimed = []
        with short_transaction(), batch.gathering():
            if not (tasks := _first_due.all(most, *shape, now=timezone.now())):
                return
            # A task, or another of its thread, may have changed since that query began.
            due = dict(_still_due.rows(tasks=[task.pk for task in tasks], now=timezone.now()))
            for task in tasks:
                if task.pk in due and suspects >= is_suspect(task) and background >= task.background:
                    with saving([task]):
                        if _start(task, worker, due[task.pk]):
                            claimed.append(task)
                            suspects, background = suspects - is_suspect(task), background - task.background
        yield from claimed
        room = room - len(claimed) if len(tasks) == most else 0


def _start(task: Task, worker: str, now: datetime) -> bool:
    _attach_agent(task)
    off = task.agent.level_in_force == Level.L1 and not task.is_replay
    if stop := LEVEL_OFF if off else quotas.cool_down(task, starting=True):
        move(task, stop)
        return False
    task.fence, task.worker, task.lease_until = task.fence + 1, worker, now + _term()
    task.started_at = task.started_at or timezone.now()
    move(task, Stop(Status.RUNNING), worker=worker)
    task.version = _version_of(task.version_id)
    task.agent.classed_nodes = _classed_nodes_of(task.agent_id)
    return True


def lease_of(claimed: Task) -> Lease:
    return Lease(claimed.pk, claimed.fence, Known.at_claim(copy(claimed)))


@contextmanager
def holding(leases: Collection[Lease], *, patience: float) -> Iterator[dict[Lease, Task]]:
    """The transaction of every write that a worker makes. It also renews the leases, to within the slack.

    It leaves out a lease whose fence has moved, and one whose task another transaction has locked for now.
    It waits `patience` seconds for any other row, since all these tasks stand still meanwhile.
    """
    try:
        with short_transaction(), batch.gathering() as gathered:
            lock_policy()
            wait_at_most(patience)
            rows = {row[0]: row for row in _held.rows(tasks=[lease.task_id for lease in leases])}
            held = {
                lease: _present_task(lease, *row[2:4])
                for lease in leases
                if (row := rows.get(lease.task_id)) and _fence_stands(lease, row[1])
            }
            gathered.size = len(held)
            with saving(held.values()):
                for task in held.values():
                    task.lease_until = rows[task.pk][4] or task.lease_until
                yield held
    except BaseException:
        for lease in leases:
            lease.known.forget()
        raise


def _fence_stands(lease: Lease, fence: int) -> bool:
    return lease.fence == fence


def _present_task(lease: Lease, last_seq: int, status: str) -> Task:
    task = lease.known.task
    if task is None or (task.last_seq, task.status) != (last_seq, status):  # Every change records an event.
        (task,) = _task.all(task=lease.task_id)
    lease.known.task, vars(task)["known"] = task, lease.known
    _attach_agent(task)
    return task


def lost(leases: Collection[Lease]) -> list[Lease]:
    """Those whose task is no longer their holder's."""
    tasks = Task.objects.filter(pk__in=[lease.task_id for lease in leases], lease_until__isnull=False)
    fences = dict(tasks.values_list("pk", "fence"))
    return [lease for lease in leases if fences.get(lease.task_id) != lease.fence]


def renew(leases: Collection[Lease]) -> list[Lease]:
    """Returns those that were renewed. A locked task is passed over: its holder's write renews it too."""
    with short_transaction():
        tasks = Task.objects.filter(pk__in=[lease.task_id for lease in leases], lease_until__isnull=False)
        rows = _locked(tasks).values_list("pk", "fence")
        held = [lease for row in rows if (lease := Lease(*row)) in leases]
        Task.objects.filter(pk__in=[lease.task_id for lease in held]).update(lease_until=Now() + _term())
    return held


def release(task: Task, stop: Stop, /, **data: Any) -> None:
    """Give the lease back. A status that a person set meanwhile stands, unless the run ended the task."""
    task.lease_until = None
    if not known(task).only_reads:
        doubt_unfinished_actions(task, "Its worker stopped before it recorded a result.")
        if stop.status == Status.SUCCEEDED and (left := _unmade.first(task=task.pk)):
            detail = (
                f"The graph ended without waiting for its call of {left.name}, which was not carried out."
            )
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
    if task_ids := [task_id for (task_id,) in _expired.rows() if task_id not in sparing]:
        end_frozen_transactions()
    for task_id in task_ids:
        with suppress(NotFound), changing(_EXPIRED.filter(pk=task_id), skip_locked=True) as task:
            task.fence += 1
            task.lost_leases += 1
            record(task, "lease.lost", worker=task.worker)
            detail = f"Its worker died {task.lost_leases} times in a row, with no progress in between."
            release(
                task, failure(Reason.WORKER_LOST, detail) if task.lost_leases >= MOST_LOST_LEASES else HAND_ON
            )
