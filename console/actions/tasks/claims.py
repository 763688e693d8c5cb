"""Choosing the tasks whose turn it is, and leasing them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Now

from console import db
from console.actions.tasks import quotas
from console.actions.tasks.leases import MAX_LOST_LEASES, attach_agent, lease_duration, lock_available
from console.actions.tasks.transactions import save_on_exit, set_status
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Task, ToolRule, Version
from console.policy.levels import Level
from console.policy.lifecycle import LEVEL_OFF, Status, Stop
from console.process_state import this_process

_CLAIM_BATCH_SIZE = 32

_version = db.Prepared(lambda *, version: Version.objects.filter(pk=version).order_by())
_gated_code = db.Prepared(
    lambda *, agent: ToolRule.objects.gated_code().filter(agent=agent).values_list("kind", "name")
)


@dataclass
class Room:
    """How many more tasks a worker takes: in all, and of each kind that it limits."""

    tasks: int
    on_last_lease: int = 1
    alone: int = 1
    background: int = 1

    def fits(self, task: Task) -> bool:
        return (
            self.on_last_lease >= is_on_last_lease(task)
            and self.alone >= task.runs_alone
            and self.background >= task.background
        )

    def take(self, task: Task) -> None:
        self.tasks -= 1
        self.on_last_lease -= is_on_last_lease(task)
        self.alone -= task.runs_alone
        self.background -= task.background


@db.Prepared
def _first_due(
    limit: int,
    on_last_lease: bool,
    alone: bool,
    background: bool,
    graphs: tuple[str, ...],
    *queues: str,
    worker: db.Param,
) -> QuerySet[Task, Any]:
    """With `limit` 0 it only checks whether a task is due, and takes no lock."""
    due = (
        Task.objects.due()
        .filter(Q(kept=False) | Q(worker=worker))
        .in_queues(list(queues))
        .of_graphs(graphs)
        .order_by("background", "turn", "created_at")
    )
    if not background:
        due = due.filter(background=False)
    if not on_last_lease:
        due = due.filter(lost_leases__lt=MAX_LOST_LEASES - 1)
    if not alone:
        due = due.filter(crashes=0, crashes_nearby__lt=Task.MAX_CRASHES_NEARBY)
    if not limit:
        return due.values_list("pk")[:1]
    name = Subquery(User.objects.filter(pk=OuterRef("requester")).values("username"))
    return lock_available(due).defer("output").annotate(requester_name=name)[:limit]


@db.Prepared
def _still_due(*, tasks: db.Param) -> QuerySet[Task, Any]:
    return Task.objects.due().filter(pk__in=db.UUIDList(tasks)).values_list("pk", Now()).order_by()


@db.cached_setting
def _version_of(pk: int | None) -> Version | None:
    return _version.first(version=pk)


@db.cached_setting
def _gated_code_of(agent: int) -> list[tuple[str, str]]:
    return [(kind, name) for kind, name in _gated_code.rows(agent=agent)]


def is_on_last_lease(task: Task) -> bool:
    """Return whether one more lost lease would fail the task."""
    return task.lost_leases >= MAX_LOST_LEASES - 1


def claim(worker: str, room: Room, graphs: tuple[str, ...], *, expected: bool = False) -> Iterator[Task]:
    """Lease the tasks whose turn it is, while there is room. Among `graphs`, "" stands for defined agents.

    Unless one is `expected`, it looks before it begins a transaction.
    """
    while room.tasks and graphs:
        filters = (room.on_last_lease > 0, room.alone > 0, room.background > 0, graphs, *this_process.queues)
        limit = min(room.tasks, _CLAIM_BATCH_SIZE)
        # On SQLite a transaction takes the single write lock, which an idle worker should not hold.
        looks_first = connection.vendor == "sqlite" or not expected
        if looks_first and not _first_due.rows(0, *filters, worker=worker):
            return
        claimed = []
        with short_transaction() as mark, db.batch() as batch:
            batch.keep_settings(mark)
            if not (tasks := _first_due.all(limit, *filters, worker=worker)):
                return
            # A task, or another of its thread, may have changed since that query began.
            due = dict(_still_due.rows(tasks=[task.pk for task in tasks]))
            for task in tasks:
                if task.pk in due and room.fits(task):
                    with save_on_exit([task]):
                        if _try_lease(task, worker, due[task.pk]):
                            claimed.append(task)
                            room.take(task)
        yield from claimed
        if len(tasks) < limit:
            return


def _try_lease(task: Task, worker: str, now: datetime) -> bool:
    attach_agent(task)
    off = task.agent.level_in_force == Level.L1 and not task.is_replay
    if stop := LEVEL_OFF if off else quotas.delay_if_over_quota(task, starting=True):
        set_status(task, stop)
        return False
    task.fence, task.worker, task.lease_until = task.fence + 1, worker, now + lease_duration()
    task.lease_cache.none_pending = not task.has_history
    task.started_at = task.started_at or clock.now()
    set_status(task, Stop(Status.RUNNING), worker=worker)
    task.version = _version_of(task.version_id)
    gated = _gated_code_of(task.agent_id)
    task.agent.classed_nodes = [name for kind, name in gated if kind == ToolRule.Kind.NODE]
    task.agent.classed_functions = [name for kind, name in gated if kind == ToolRule.Kind.TOOL]
    return True
