"""What the tool gate and the model gate have in common. Each function takes a task that is locked."""

from copy import copy
from datetime import timedelta

from django.db.models import CharField
from django.db.models.functions import Cast
from django.utils import timezone

from console.actions.levels import lock_policy
from console.models import Call, Task
from console.models.level import level_in_force
from console.policy.levels import Level
from console.policy.lifecycle import HAND_ON, LEVEL_OFF, Status, Stop


def authority(task: Task, *, inside_action: bool) -> Level | Stop:
    """The level that a call would start under, or why none may start.

    A pause waits for the calls inside an action, since stopping halfway would leave the action in doubt.
    """
    if task.ended or not (task.status == Status.RUNNING or inside_action):
        return HAND_ON
    lock_policy()
    level = level_in_force(task.agent)
    return LEVEL_OFF if level == Level.L1 else level


def find(task: Task, draft: Call) -> Call:
    """The ledger's row for the call, or else the draft, not yet saved."""
    if call := task.calls.filter(key=draft.key).first():
        return call
    call = copy(draft)  # The transaction may be rolled back and tried again.
    call.task = task
    return call


def answers(task: Task, call: Call) -> bool:
    """Whether the row stands in for the call. A failed read is made again, unless the node acted on it."""
    if call.status == Call.Status.FAILED:
        return task.calls.actions().filter(place=call.place, pk__gte=call.pk).exists()
    return call.status in (Call.Status.DONE, Call.Status.REFUSED, Call.Status.ANSWERED)


def start(task: Task, call: Call) -> None:
    call.status, call.worker, call.tries = Call.Status.STARTED, task.worker, call.tries + 1
    call.started_at, call.finished_at = timezone.now(), None
    call.save()


def close(task: Task, call: Call, status: Call.Status) -> int:
    """End a try of the call. Returns the milliseconds that it took."""
    call.status, call.finished_at = status, timezone.now()
    call.save()
    task.lost_leases = 0
    return round((call.finished_at - (call.started_at or call.finished_at)).total_seconds() * 1000)


def forget_place(task: Task, place: str) -> None:
    """Keep the calls of a node's failed attempt on record, but never answer from them."""
    task.calls.filter(place=place).update(key=Cast("id", CharField()), place="")


def cached(call: Call, lifetime: int) -> Call | None:
    """The cache is a reading of the ledger: the newest fresh result with the call's `cache_key`."""
    fresh = Call.objects.filter(
        finished_at__gt=timezone.now() - timedelta(seconds=lifetime), status=Call.Status.DONE
    )
    return fresh.filter(cache_key__gt="", cache_key=call.cache_key).last()
