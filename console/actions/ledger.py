"""What the tool gate and the model gate have in common. Each function takes a task from `leases.holding`."""

from copy import copy
from datetime import timedelta

from django.db.models import CharField
from django.db.models.functions import Cast
from django.utils import timezone

from console.actions.known import known, may_hold
from console.models import Agent, Call, Child, Task, batch
from console.models.prepared import Prepared
from console.policy.levels import Level, stricter
from console.policy.lifecycle import HAND_ON, LEVEL_OFF, Reason, Status, Stop

_by_key = Prepared(lambda *, task, key: Call.objects.filter(task=task, key=key).order_by())
_COLUMNS = [name for name in batch.columns(Call._meta) if name != "id"]
# Not the provider, which may have been removed since the call began.
_OUTCOME = [
    name for name in _COLUMNS if name not in ("task_id", "provider_id", "key", "place", "args", "prompt")
]


def authority(task: Task, call: Call, *, inside_action: bool) -> Level | Stop:
    """The level that a call would start under, or why none may start.

    A pause waits for the calls inside an action, since stopping halfway would leave the action in doubt.
    """
    if task.ended or not (task.status == Status.RUNNING or inside_action):
        return HAND_ON
    level = task.agent.level_in_force
    if level == Level.L1:
        return LEVEL_OFF
    if call.member:
        level = stricter(level, Agent.objects.values_list("level", flat=True).get(name=call.member))
    if level == Level.L1:
        return Stop(Status.MANUAL, Reason.LEVEL_OFF, f"The level of the team's member “{call.member}” is L1.")
    return level


def find(task: Task, draft: Call) -> Call:
    """The ledger's row for the call, or else the draft, not yet saved."""
    # A copy, since the transaction may be rolled back and tried again.
    call = (may_hold(task, draft.key) and _by_key.first(task=task.pk, key=draft.key)) or copy(draft)
    call.task = task
    return call


def answers(task: Task, call: Call) -> bool:
    """Whether the row stands in for the call. A failed read is made again, unless the node acted on it."""
    if call.inexact and not call.is_action:
        return False  # The code that called it would get less than it got the first time.
    if call.status == Call.Status.FAILED:
        later = task.calls.filter(place=call.place, pk__gt=call.pk)
        return call.is_action or (later.actions() | later.filter(acted=True)).exists()
    return call.status in (Call.Status.DONE, Call.Status.REFUSED, Call.Status.ANSWERED)


def start(task: Task, call: Call) -> None:
    call.status, call.worker, call.tries = Call.Status.STARTED, task.worker, call.tries + 1
    call.started_at, call.finished_at = timezone.now(), None
    known(task).only_reads &= not call.is_action
    _save(call, _COLUMNS)


def close(task: Task, call: Call, status: Call.Status) -> int:
    """End a try of the call, now unless it says when. Returns the milliseconds that it took."""
    call.status, call.finished_at = status, call.finished_at or timezone.now()
    _save(call, _OUTCOME if call.tries else _COLUMNS)
    task.lost_leases = 0
    return round((call.finished_at - (call.started_at or call.finished_at)).total_seconds() * 1000)


def forget_place(task: Task, place: str) -> None:
    """Keep the calls of a node's failed attempt on record, but never answer from them."""
    task.calls.filter(place=place).update(key=Cast("id", CharField()), place="")


def mark_acted(task: Task, enclosing: list[Call]) -> None:
    """From now on these calls must be made again exactly, like the action inside them."""
    task.calls.filter(pk__in=[call.pk for call in enclosing]).update(acted=True)


def remember_child(task: Task, child: Child) -> None:
    task.children.create(place=child.place, name=child.name, digest=child.digest, number=child.number)


def cached(call: Call, lifetime: int) -> Call | None:
    """The cache is a reading of the ledger: the newest fresh result with the call's `cache_key`."""
    fresh = Call.objects.filter(
        finished_at__gt=timezone.now() - timedelta(seconds=lifetime), status=Call.Status.DONE
    )
    return fresh.filter(cache_key__gt="", cache_key=call.cache_key).last()


def _save(call: Call, columns: list[str]) -> None:
    if call.pk:
        batch.update(call, columns)
    else:
        batch.insert(call, needs_id=True)
