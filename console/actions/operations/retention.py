"""Deletes old data, a batch at a time.

A thread's tasks share their messages and checkpoints, so a thread ages as a whole, from the end of its last
task. Each part has a cursor that visits each ended task once, and a list (`spared`) of old threads to retry
because they were still in use.
"""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet, Sum

from console.actions.operations import deleting
from console.actions.operations.old_checkpoints import delete_old_checkpoints
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import (
    Approval,
    Attempt,
    AuditContent,
    Case,
    Delivery,
    Evaluation,
    Event,
    Mirror,
    Pruning,
    Retention,
    Schedule,
    TallyMark,
    Task,
    Thread,
)
from console.models.retention import Part
from console.models.tally import EPOCH
from console.policy.lifecycle import UNFINISHED
from console.queries.access import SYSTEM
from console.releases.actions.cases import lock_set, record_set_change

BATCH_SIZE = 50
MAX_BATCH_EVENTS = 20_000  # A batch takes no more threads once it has this many events.
IDLE_INTERVAL = timedelta(minutes=1)

_DELETERS: dict[Part, Callable[[Collection[UUID]], object]] = {
    Part.PAYLOADS: deleting.delete_payloads,
    Part.EVENTS: deleting.delete_events,
    Part.CHECKPOINTS: deleting.delete_checkpoints,
    Part.TASKS: deleting.delete_threads,
    Part.OLD_STATES: delete_old_checkpoints,
}


def prune() -> None:
    now, snapshot = clock.now(), Retention.objects.first()
    if not snapshot:
        return
    if days := snapshot.case_retention_days:
        _prune_cases(now - timedelta(days=days))
    changed = any(
        snapshot.progress.get(part, {}).get("days") != days for part, days in snapshot.days_by_part.items()
    )
    if now < snapshot.due_at and not changed:
        return
    more = False
    for part in snapshot.days_by_part:
        with short_transaction():
            policy = Retention.objects.select_for_update(skip_locked=True).first()
            if not (policy and (days := policy.days_by_part.get(part))):
                return  # Another worker is pruning, or an admin is changing the policy.
            if policy.progress.get(part, {}).get("days") != days:
                policy.progress[part] = {"days": days, **new_cursor(EPOCH)}
            if part == Part.PAYLOADS:
                _prune_audit_content(now - timedelta(days=days))
            if part != Part.EVENTS:
                prune_threads_without_tasks(now - timedelta(days=days), Thread.objects.all())
            more |= prune_batch(part, policy.progress[part], now - timedelta(days=days), Task.objects.all())
            policy.due_at = now if more else now + IDLE_INTERVAL
            policy.save(update_fields=["progress", "due_at"])


def _prune_cases(cutoff: datetime) -> None:
    """Delete old cases. A case made from a task is a copy of it, so it has the task's age."""
    running = Evaluation.objects.filter(status=Evaluation.Status.RUNNING).values("set")
    old = Case.objects.filter(source__ended_at__lt=cutoff).exclude(set__in=running)
    if (first := old.select_related("set").only("set").first()) is None:
        return
    with short_transaction():
        case_set = lock_set(first.set)
        cases = Case.objects.filter(
            pk__in=list(old.filter(set=case_set).values_list("pk", flat=True)[:BATCH_SIZE])
        )
        runs = deleting.evaluation_threads(cases)
        active = Task.objects.filter(deleting.ACTIVE_TASK, thread__in=runs)
        if deleting.lock_threads(runs) == runs and not active.exists() and (count := cases.count()):
            deleting.delete_cases(cases)
            for part in (Part.PAYLOADS, Part.CHECKPOINTS) if runs else ():
                _prune_threads(part, runs)
            record_set_change(case_set, "case.aged", SYSTEM, cases=count)


def _prune_audit_content(cutoff: datetime) -> None:
    """Delete old audit content that has no task. The rest is deleted with its task's payloads."""
    old = AuditContent.objects.filter(task=None, entry__at__lt=cutoff)
    AuditContent.objects.filter(pk__in=list(old.values_list("pk", flat=True)[: deleting.CHUNK_SIZE])).delete()


def prune_threads_without_tasks(cutoff: datetime, among: QuerySet[Thread]) -> None:
    """A client may have given one metadata, a state, or a copy of another's."""
    old = among.filter(tasks=None, served__updated_at__lt=cutoff).values_list("pk", flat=True)
    old = old.exclude(pk__in=_threads_of_crons())
    locked = deleting.lock_threads(list(old[:BATCH_SIZE]))
    if unused := set(old.filter(pk__in=locked)):
        deleting.delete_threads(unused)


def new_cursor(start: datetime) -> dict[str, Any]:
    """It visits the tasks that end after `start`."""
    return {"at": str(start), "task": str(UUID(int=0)), "spared": []}


def prune_batch(part: Part, cursor: dict[str, Any], cutoff: datetime, among: QuerySet[Task]) -> bool:
    """Prune one batch and advance the cursor. Return whether more is left."""
    ended = among.filter(ended_at__gte=cursor["at"], ended_at__lt=cutoff).order_by("ended_at", "pk")
    unseen = ended.exclude(ended_at=cursor["at"], pk__lte=cursor["task"])
    rows = list(unseen.values_list("thread", "ended_at", "pk")[:BATCH_SIZE])
    if rows:
        cursor["at"], cursor["task"] = map(str, rows[-1][1:])
    threads = {row[0] for row in rows} | set(map(UUID, cursor["spared"][:BATCH_SIZE]))
    locked = deleting.lock_threads(threads)
    busy = _thread_ids(Thread.objects.filter(pk__in=threads - locked), "pk")
    # The cursor reaches an active thread again once its last task is old.
    tasks = Task.objects.filter(thread__in=locked)
    old = locked - _thread_ids(tasks.filter(ended_at__gte=cutoff) | tasks.filter(status__in=UNFINISHED))
    in_use = old & _in_use(part, old)
    if done := _within_event_limit(old - in_use):
        _prune_threads(part, done)
    remaining = old - in_use - done
    spared = [*map(str, remaining), *cursor["spared"][BATCH_SIZE:], *map(str, busy | in_use)]
    cursor["spared"] = list(dict.fromkeys(spared))
    return len(rows) == BATCH_SIZE or bool(remaining)


def _within_event_limit(threads: set[UUID]) -> set[UUID]:
    sizes = Task.objects.filter(thread__in=threads).order_by().values_list("thread").annotate(Sum("last_seq"))
    taken, total = set(), 0
    for thread, events in sizes:
        if total < MAX_BATCH_EVENTS:
            taken.add(thread)
            total += events
    return taken


def _prune_threads(part: Part, threads: set[UUID]) -> None:
    _DELETERS[part](threads)
    _record(part, threads)


def prune_on_request(threads: set[UUID]) -> None:
    """What the audit log quotes stays until it ages, so that a user cannot remove the record of an action."""
    deleting.delete_payloads(threads, keep_audit=True)
    deleting.delete_checkpoints(threads)
    for part in (Part.PAYLOADS, Part.CHECKPOINTS):
        _record(part, threads, on_request=True)


def _record(part: Part, threads: set[UUID], *, on_request: bool = False) -> None:
    last = Task.objects.filter(thread__in=threads).order_by().values_list("thread").annotate(Max("number"))
    Pruning.objects.bulk_create(
        [
            Pruning(thread_id=thread, part=part, through=number, on_request=on_request)
            for thread, number in last
        ],
        update_conflicts=True,
        unique_fields=["thread", "part"],
        update_fields=["through"],
    )


def _in_use(part: Part, threads: set[UUID]) -> set[UUID]:
    if not threads:
        return set()
    tasks = Task.objects.filter(thread__in=threads)
    last_rolled_up = TallyMark.objects.filter(pk=1).values_list("event", flat=True).first() or 0
    needed = (
        _thread_ids(tasks.filter(lease_until__isnull=False))
        | _thread_ids(Approval.objects.pending().filter(task__in=tasks), "task__thread")
        | _thread_ids(Delivery.objects.filter(status=Delivery.Status.PENDING, task__in=tasks), "task__thread")
        | _thread_ids(Event.objects.filter(pk__gt=last_rolled_up, task__in=tasks), "task__thread")
        | _thread_ids(Schedule.objects.filter(same_thread=True, last_task__in=tasks), "last_task__thread")
        | _threads_of_crons()
    )
    for link in ("task", "judge"):
        needed |= _thread_ids(
            Attempt.objects.filter(evaluation__status=Evaluation.Status.RUNNING), f"{link}__thread"
        )
    for link in ("live", "shadow"):
        needed |= _thread_ids(Mirror.objects.filter(compared=False), f"{link}__thread")
    reruns = Task.objects.filter(status__in=UNFINISHED)
    while origins := dict(reruns.exclude(origin=None).values_list("origin", "origin__thread")):
        needed.update(origins.values())
        reruns = Task.objects.filter(pk__in=origins)
    if part == Part.TASKS:
        # Erasure finds the copies of a user's work by these links.
        needed |= _thread_ids(Task.objects.filter(origin__in=tasks), "origin__thread")
        needed |= _thread_ids(Case.objects.filter(source__in=tasks), "source__thread")
    return needed


def _threads_of_crons() -> set[UUID]:
    crons = Schedule.objects.filter(cron_id__isnull=False, enabled=True).values_list("client", flat=True)
    return {UUID(client["thread_id"]) for client in crons if client and client["thread_id"]}


def _thread_ids(rows: QuerySet[Any], path: str = "thread") -> set[UUID]:
    return set(rows.order_by().values_list(path, flat=True).distinct())
