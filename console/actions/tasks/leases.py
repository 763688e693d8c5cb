"""Renewing, using and releasing leases. A lease is the right to run a task."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from console import db
from console.actions import wakeups
from console.actions.approvals.approval_requests import mark_unfinished_in_doubt, request_budget_approval
from console.actions.tasks import budgets
from console.actions.tasks.transactions import (
    lock_task,
    record_call_event,
    record_event,
    save_on_exit,
    set_status,
    wake_worker_for,
)
from console.db import Batch
from console.db.locks import SHARE_POLICY_LOCK_SQL
from console.db.settings_cache import MARK_SQL
from console.db.short_transactions import make_short_sql, short_transaction
from console.errors import NotFound
from console.models import Agent, Call, Task
from console.models.lease_cache import LeaseCache
from console.models.level import global_level_expression
from console.notifications.actions.triggers import ANY_CHANNEL
from console.policy.levels import stricter
from console.policy.lifecycle import ENDED, REQUEUE, WAIT, Reason, Status, Stop, failure
from console.protocol.causes import Cause, because
from console.queries import repeated_actions

MAX_LOST_LEASES = 3
RENEWAL_SLACK = 0.25  # A fraction of the lease duration.
_WORKER_STOPPED = because("worker_left_no_result")


@dataclass(unsafe_hash=True)  # Only `cache` is ever replaced, and the hash leaves it out.
class Lease:
    task_id: UUID
    fence: int
    cache: LeaseCache = field(default_factory=LeaseCache, compare=False, repr=False)


def lease_duration() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def lock_available(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Lock the tasks, skipping any that another transaction has locked."""
    return tasks.select_for_update(of=["self"], no_key=True, skip_locked=True)


@db.Prepared
def _leased_tasks(*, tasks: db.Param) -> QuerySet[Task, Any]:
    leased = Task.objects.filter(pk__in=db.UUIDList(tasks), lease_until__isnull=False).order_by()
    return leased.values_list("pk", "fence", "last_seq", "status", Now())


def _lock_leased_tasks(batch: Batch, tasks: list[UUID], lock_timeout: float) -> Sequence[Sequence[Any]]:
    """Begin a write. One statement does all that it needs, since each costs more to send than to run."""
    if batch.database.vendor != "postgresql":
        return _leased_tasks.rows(tasks=tasks)
    # Each OFFSET keeps a level of the query apart, and so the order of its locks.
    rows = db.execute(
        f"""SELECT task.*, begun.mark, nextval('{Call._meta.db_table}_id_seq') FROM (
            SELECT {MARK_SQL} mark, set_config('lock_timeout', '{round(lock_timeout * 1000)}', true) FROM (
                SELECT {SHARE_POLICY_LOCK_SQL} FROM (SELECT {make_short_sql()} OFFSET 0) short OFFSET 0
            ) locked OFFSET 0
        ) begun, LATERAL (
            SELECT id, fence, last_seq, status, statement_timestamp() FROM {Task._meta.db_table}
            WHERE id = ANY(%s::uuid[]) AND lease_until IS NOT NULL AND begun.mark IS NOT NULL
            FOR NO KEY UPDATE SKIP LOCKED
        ) task""",
        f"{{{','.join(task.hex for task in tasks)}}}",
    )
    batch.keep_settings(rows[0][5] if rows else None)
    batch.ids[Call._meta.db_table] = [row[6] for row in rows]
    return rows


@db.Prepared
def _agent(*, agent: db.Param) -> QuerySet[Agent]:
    agents = Agent.objects.filter(pk=agent).defer("input_schema", "outline").order_by()
    return agents.annotate(global_level=global_level_expression(), any_channel=ANY_CHANNEL)


@db.Prepared
def _tasks(*, tasks: db.Param) -> QuerySet[Task]:
    return Task.objects.filter(pk__in=db.UUIDList(tasks)).defer("input", "output").order_by()


@db.cached_setting
def _current_agent(pk: int) -> tuple[Agent, bool]:
    """Return the agent, and whether there is any channel to notify."""
    agent: Any = _agent.first(agent=pk)
    agent.level_in_force = stricter(agent.global_level, agent.level)
    return agent, agent.any_channel


def attach_agent(task: Task) -> None:
    task.agent, task.any_channel = _current_agent(task.agent_id)


def lease_of(claimed: Task) -> Lease:
    return Lease(claimed.pk, claimed.fence, LeaseCache.at_claim(claimed))


@contextmanager
def write_transaction(leases: Collection[Lease], *, lock_timeout: float) -> Iterator[dict[Lease, Task]]:
    """The transaction of every write that a worker makes. It also renews leases, within `RENEWAL_SLACK`.

    It omits a lease whose fence has moved, and one whose task another transaction currently has locked. It
    waits at most `lock_timeout` seconds for any other lock, since all these tasks are stalled meanwhile.
    """
    try:
        with transaction.atomic(), db.batch() as batch:
            locked = _lock_leased_tasks(batch, [lease.task_id for lease in leases], lock_timeout)
            rows = {row[0]: row for row in locked}
            valid = [
                lease
                for lease in leases
                if (row := rows.get(lease.task_id)) and _fence_matches(lease, row[1])
            ]
            _load_stale([lease for lease in valid if not _is_current(lease, *rows[lease.task_id][2:4])])
            held = {lease: _cached_task(lease) for lease in valid}
            batch.size = len(held)
            with save_on_exit(held.values()):
                for task in held.values():
                    _renew_if_due(task, now=rows[task.pk][4])
                yield held
    except BaseException:
        for lease in leases:
            lease.cache = LeaseCache()
        raise


def _renew_if_due(task: Task, now: datetime) -> None:
    """Not every time: the column is indexed, so writing it rewrites all the row's index entries."""
    if task.lease_until and task.lease_until < now + lease_duration() * (1 - RENEWAL_SLACK):
        task.lease_until = now + lease_duration()


def _fence_matches(lease: Lease, fence: int) -> bool:
    return lease.fence == fence


def _is_current(lease: Lease, last_seq: int, status: str) -> bool:
    """Every change records an event, so the cached task is current if these two match."""
    task = lease.cache.task
    return task is not None and (task.last_seq, task.status) == (last_seq, status)


def _load_stale(leases: list[Lease]) -> None:
    caches = {lease.task_id: lease.cache for lease in leases}
    for task in _tasks.all(tasks=list(caches)) if caches else ():
        task.lease_cache = cache = caches[task.pk]
        cache.task = task


def _cached_task(lease: Lease) -> Task:
    assert lease.cache.task is not None
    attach_agent(lease.cache.task)
    return lease.cache.task


def find_lost(leases: Collection[Lease]) -> list[Lease]:
    """Return the leases that their holders no longer have."""
    tasks = Task.objects.filter(pk__in=[lease.task_id for lease in leases], lease_until__isnull=False)
    fences = dict(tasks.values_list("pk", "fence"))
    return [lease for lease in leases if fences.get(lease.task_id) != lease.fence]


def renew(leases: Collection[Lease]) -> list[Lease]:
    """Return the leases that were renewed. A locked task is skipped: its holder's write renews it too."""
    with short_transaction():
        tasks = Task.objects.filter(pk__in=[lease.task_id for lease in leases], lease_until__isnull=False)
        rows = lock_available(tasks).values_list("pk", "fence")
        held = [lease for row in rows if (lease := Lease(*row)) in leases]
        Task.objects.filter(pk__in=[lease.task_id for lease in held]).update(
            lease_until=Now() + lease_duration()
        )
    return held


def release(
    task: Task, stop: Stop, why_in_doubt: Cause = _WORKER_STOPPED, /, *, keep: bool = False, **data: Any
) -> None:
    """Release the lease. A status that a person set meanwhile is kept, unless the run ended the task.

    With `keep`, the run stays alive in its runner, and so do the calls that it waits inside.
    """
    task.lease_until, task.kept = None, keep and not task.ended
    if not (task.lease_cache.only_reads or task.kept):
        mark_unfinished_in_doubt(task, why_in_doubt)
        not_run = _resolve_pending_calls(task) if stop.status in ENDED else []
        if not_run and stop.status == Status.SUCCEEDED:
            stop, data = failure(Reason.ERROR, because("call_not_awaited", tool=not_run[0].name)), {}
    if not task.ended:
        stop = _apply_stop_policy(task, stop)
    if not task.ended and (
        stop.status in ENDED or task.status in (Status.RUNNING, Status.QUEUED, Status.WAITING)
    ):
        set_status(task, stop, **data)
    else:
        wakeups.task_changed(task.pk)
        wake_worker_for(task)


def _resolve_pending_calls(task: Task) -> list[Call]:
    """Refuse approved calls that a later call replaced, and return the others that never ran."""
    not_run = []
    for call in Call.objects.awaiting_start().filter(task=task.pk):
        if call.status != Call.Status.ASKED and (other := repeated_actions.find_replacement(task, call)):
            call.status, call.message = (
                Call.Status.REFUSED,
                f"Not carried out. The agent's changed code asked for {other.signature} in its place.",
            )
            call.save(update_fields=["status", "message"])
            event_data = {"args": call.args_in_force, "verdict": "replaced", "reason": call.message}
            record_call_event(task, "tool.refused", call, **event_data)
        else:
            not_run.append(call)
    return not_run


def _apply_stop_policy(task: Task, stop: Stop) -> Stop:
    if task.background and stop.status == Status.WAITING and task.approvals.pending().exists():
        return Stop(Status.CANCELLED, Reason.HANDED_OVER, because("asks_nobody"))
    if budgets.asks_for_more(task, stop):
        request_budget_approval(task, stop)
        return WAIT
    if not task.live:
        return Stop(Status.CANCELLED, stop.reason, stop.cause) if stop.status == Status.MANUAL else stop
    if stop.reason == Reason.LOOP_DETECTED and task.agent.on_loop == Agent.OnLoop.HAND_OVER:
        return Stop(Status.MANUAL, stop.reason, stop.cause)
    return stop


_EXPIRED = Task.objects.filter(lease_until__lt=Now()).order_by()
_expired = db.Prepared(lambda: _EXPIRED.values_list("pk", "fence"))


def reclaim_expired(*, own: Collection[Lease] = ()) -> None:
    """The caller's `own` leases are left for it to renew."""
    for task_id in [pk for pk, fence in _expired.rows() if Lease(pk, fence) not in own]:
        with suppress(NotFound), lock_task(_EXPIRED.filter(pk=task_id), skip_locked=True) as task:
            task.fence += 1
            task.lost_leases += 1
            record_event(task, "lease.lost", worker=task.worker)
            cause = because("worker_kept_dying", count=task.lost_leases)
            release(
                task, failure(Reason.WORKER_LOST, cause) if task.lost_leases >= MAX_LOST_LEASES else REQUEUE
            )
