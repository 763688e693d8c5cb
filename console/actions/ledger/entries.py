"""Ledger operations shared by the tool and model gates. Each takes a task from `leases.write_transaction`."""

from collections.abc import Collection
from copy import copy
from datetime import timedelta

from console import db
from console.actions.tasks.large_values import share_values
from console.db import clock
from console.models import Agent, Call, Task
from console.models.call import CallQuerySet
from console.policy.levels import Level, stricter
from console.policy.lifecycle import LEVEL_OFF, REQUEUE, Reason, Status, Stop
from console.protocol.causes import because
from console.protocol.doubt import TRY_LATER_STATUSES
from console.protocol.large_values import values_in
from console.protocol.records import DIRECT, ChildRecord, Via

_COLUMNS = [field.attname for field in Call._meta.concrete_fields if not field.primary_key]
# Not the provider, which may have been removed since the call began.
_OUTCOME_COLUMNS = [
    name for name in _COLUMNS if name not in ("task_id", "provider_id", "key", "place", "args", "prompt")
]
_call = db.Prepared(lambda *, task, key: Call.objects.filter(task=task, key=key).order_by())


def authorize(task: Task, call: Call, *, inside_action: bool) -> Level | Stop:
    """Return the level that a call would start under, or the `Stop` that says why none may start.

    Calls inside an action may start despite a pause, since stopping halfway would leave the action in doubt.
    """
    if task.ended or not (task.status == Status.RUNNING or inside_action):
        return REQUEUE
    level = task.agent.level_in_force
    if level == Level.L1:
        return LEVEL_OFF
    if call.member:
        level = stricter(level, Agent.objects.values_list("level", flat=True).get(name=call.member))
    if level == Level.L1:
        return Stop(Status.MANUAL, Reason.LEVEL_OFF, because("member_at_l1", member=call.member))
    return level


def find(task: Task, draft: Call) -> Call:
    """Return the ledger's row for the call, or else an unsaved copy of the draft."""
    stored = _call.first(task=task.pk, key=draft.key) if may_have_seen(task, draft.key) else None
    call = stored or copy(draft)  # A copy, since the transaction may be rolled back and retried.
    call.task = task
    return call


def may_have_seen(task: Task, name: str) -> bool:
    """Return False only if no row of the task's ledger has this key or digest. Later calls return True for it."""
    cache = task.lease_cache
    if cache.call_names is None:
        cache.call_names = {
            each for row in task.calls.values_list("key", "digest").order_by() for each in row
        }
    seen = name in cache.call_names
    cache.call_names.add(name)
    return seen


def can_reuse_outcome(task: Task, call: Call) -> bool:
    """Return whether the recorded outcome is used instead of making the call.

    A failed read is made again, unless the node went on to an action after it. So is a request that was
    never sent, or that its server has turned away for now.
    """
    if call.inexact and not call.is_action:
        return False  # The stored outcome is incomplete: the caller would get less than the first time.
    is_direct = call.via in DIRECT
    is_answered = call.via == Via.HTTP and call.status == Call.Status.DONE
    if is_answered and call.is_action and call.value and call.value.get("status") in TRY_LATER_STATUSES:
        in_its_step = task.calls.filter(place=call.place, pk__gt=call.pk)
        return _has_consequences(in_its_step) or has_gone_on(task, call)
    if call.status == Call.Status.FAILED or (is_direct and call.failed and not call.is_action):
        later = task.calls.filter(place=call.place, pk__gt=call.pk)
        may_have_acted = call.is_action and not (is_direct and call.repeatable)
        return may_have_acted or (later.actions() | later.filter(acted=True)).exists()
    return call.status in (Call.Status.DONE, Call.Status.REFUSED, Call.Status.ANSWERED)


def has_gone_on(task: Task, call: Call) -> bool:
    """Whether another step has since come to an action or a question. Those that ran beside its own do not count."""
    later = task.calls.filter(pk__gt=call.pk).exclude(place=call.place)
    if call.via == Via.WRITE and call.finished_at:  # It has lasted until its node returned.
        # A call that was refused or answered has never started.
        for time in ("started_at", "finished_at", "approvals__created_at"):
            later = later.exclude(**{f"{time}__lt": call.finished_at})
    return _has_consequences(later.exclude(superstep=call.superstep) if call.superstep else later)


def _has_consequences(calls: CallQuerySet) -> bool:
    return (calls.actions() | calls.filter(kind=Call.Kind.QUESTION)).exists()


def start(task: Task, call: Call) -> None:
    call.status, call.worker, call.tries = Call.Status.STARTED, task.worker, call.tries + 1
    call.started_at, call.finished_at = clock.now(), None
    task.lease_cache.only_reads &= not call.is_action
    _save(call, _COLUMNS)


def reopen(call: Call) -> None:
    call.status, call.started_at, call.finished_at = Call.Status.STARTED, clock.now(), None
    _save(call, _OUTCOME_COLUMNS)


def close(task: Task, call: Call, status: Call.Status) -> int:
    """End an attempt at `call.finished_at`, or now if that is unset. Return its duration in milliseconds."""
    call.status, call.finished_at = status, call.finished_at or clock.now()
    _save(call, _OUTCOME_COLUMNS if call.tries else _COLUMNS)
    if call.settled and (call.is_action or (call.kind == Call.Kind.MODEL and status == Call.Status.DONE)):
        task.note_progress()  # Not a read or a failed model call, which a crash may make it repeat.
    return round((call.finished_at - (call.started_at or call.finished_at)).total_seconds() * 1000)


def invalidate_place(task: Task, place: str) -> None:
    """Keep the calls of a node's failed attempt on record, but never reuse their outcomes."""
    task.calls.filter(place=place).invalidate()


def mark_acted(task: Task, enclosing: list[Call]) -> None:
    """Mark calls that enclose an action. Like that action, they must be reproduced exactly on a rerun."""
    task.calls.filter(pk__in=[call.pk for call in enclosing]).update(acted=True)


def save_child(task: Task, child: ChildRecord) -> None:
    task.children.create(place=child.place, name=child.name, digest=child.digest, number=child.number)


def take_cached(task: Task, call: Call, lifetime: int) -> Call | None:
    """Return the newest unexpired result with the call's `cache_key`. The ledger itself is the cache."""
    fresh = Call.objects.filter(
        finished_at__gt=clock.now() - timedelta(seconds=lifetime), status=Call.Status.DONE
    )
    hit = fresh.filter(cache_key__gt="", cache_key=call.cache_key).last()
    if hit:
        share_values_of(hit, task)
    return hit


def share_values_of(recorded: Call, task: Task) -> None:
    """Call it before the task takes over the outcome of another's call. A case's values are linked already."""
    outcome = [bytes(recorded.result or b""), recorded.value, recorded.message, recorded.edited_args]
    if recorded.task_id and (digests := values_in(outcome)):
        source = Task.objects.values_list("thread", flat=True).get(pk=recorded.task_id)
        share_values(digests, source, task.thread_id)


def _save(call: Call, columns: list[str]) -> None:
    if call.pk:
        db.update(call, columns)
    else:
        db.insert(call, needs_id=True)


def mark_unmatched(task: Task, call_ids: Collection[int]) -> None:
    task.calls.filter(pk__in=call_ids).update(unmatched=True)
