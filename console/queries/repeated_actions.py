"""Detecting that an action may repeat an earlier one. Each function takes a locked task."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Q, QuerySet, Subquery

from console import db
from console.models import Approval, Call, ServerThread, Task
from console.protocol.causes import NO_CAUSE, Cause, because
from console.protocol.records import DIRECT, Via

_MAX_LISTED = 20
_DIRECT_CALLS_MIGRATION = "0023_direct_calls"
LIKELY_REPEATS = (Approval.Repeat.SAME, Approval.Repeat.ALIKE)  # These call for a second look.


@db.Prepared
def _identical_actions(*, task: db.Param, digest: db.Param) -> QuerySet[Call, Any]:
    done = Call.objects.performed() | Call.objects.actions().filter(status=Call.Status.ANSWERED)
    return done.filter(task=task, digest=digest).values_list("pk").order_by()


def identical_action_ids(task: Task, call: Call) -> list[int]:
    """Return the ids of identical earlier actions, if the code has changed: it may have moved a step."""
    same = sorted(pk for (pk,) in _identical_actions.rows(task=task.pk, digest=call.digest) if pk != call.pk)
    if not same:
        return []
    gated = task.calls.filter(kind__in=(Call.Kind.TOOL, Call.Kind.NODE))
    return same if gated.filter(~Q(code=call.code) | Q(superseded=True)).exists() else []


def may_predate_its_gate(task: Task, call: Call) -> bool:
    """Whether it is a node's own new call, in a step that began before the upgrade that brought those to the ledger."""
    if call.pk or call.via not in (*DIRECT, Via.PROVIDER, Via.WRITE) or task.fence == 1:
        return False
    upgraded = MigrationRecorder.Migration.objects.filter(app="console", name=_DIRECT_CALLS_MIGRATION)
    began = task.events.filter(kind="node.started", at__lt=Subquery(upgraded.values("applied")[:1]))
    return began.filter(data__place=call.place).exists()


def approval_postdates(call: Call, earlier: Collection[int]) -> bool:
    """Return whether the call's last approval was created after all these actions, so could list them."""
    approval = call.approvals.order_by("id").last()
    return (
        not approval or not Call.objects.filter(pk__in=earlier, started_at__gt=approval.created_at).exists()
    )


def repeat_warning(task: Task, call: Call, earlier: Collection[int]) -> Cause:
    return _warning(because("may_repeat"), call, list(task.calls.filter(pk__in=earlier)))


def rewound_tasks(task: Task) -> list[Any]:
    return ServerThread.objects.filter(pk=task.thread_id).values_list("rewound", flat=True).first() or []


def rewound_warning(task: Task, call: Call) -> Cause:
    """Return why to ask, if the call is like an action that a client has since taken out of the thread's state."""
    if not task.client or (task.number == 1 and not task.client.get("has_state")):
        return NO_CAUSE
    rewound = {*rewound_tasks(task)} - {str(task.pk)}
    calls = Call.objects.performed().filter(task__in=rewound).defer("result", "prompt")
    similar = [done for done in calls if _is_similar(done, call)]
    return _warning(because("rewound"), call, similar) if similar else NO_CAUSE


def _warning(cause: Cause, call: Call, done: list[Call]) -> Cause:
    refused = [each for each in done if each.status == Call.Status.REFUSED]
    done = [each for each in done if each not in refused]
    if was_performed(done, call.name, call.args):
        cause += because("same_action")
    elif any(_is_similar(each, call) for each in done):
        cause += because("same_tool")
    if done:
        cause += because("performed_before", calls=list_calls(done))
    if refused:
        cause += because("refused_before", calls=list_calls(refused))
    return cause


def repeat_of(cause: Cause) -> str:
    """Return the approval's `Repeat`, or nothing if it does not ask about one."""
    if cause.codes.isdisjoint({"may_repeat", "rewound"}):
        return ""
    if "same_action" in cause.codes:
        return Approval.Repeat.SAME
    return Approval.Repeat.ALIKE if "same_tool" in cause.codes else Approval.Repeat.NONE


def _is_similar(done: Call, call: Call) -> bool:
    """Return whether the calls have the same tool, or the same arguments, as a renamed tool would."""
    return done.name == call.name or (bool(call.args) and call.args in (done.args, done.args_in_force))


def was_performed(done: Collection[Call], tool: str, args: object) -> bool:
    return any(
        tool == call.name and args in (call.args, call.args_in_force) for call in done if not call.failed
    )


def list_calls(done: Sequence[Call]) -> Cause:
    def with_outcome(call: Call) -> Cause:
        if call.failed:
            return because("failed_call", call=call.mention)
        return call.mention if call.settled else because("doubted_call", call=call.mention)

    return sum(map(with_outcome, done[-_MAX_LISTED:]), NO_CAUSE)


def find_replacement(task: Task, call: Call) -> Call | None:
    """Return the call that changed code made instead of this approved one.

    That is an identical call, or a similar one in the same step.
    """
    # While old and new workers run side by side, the other call may be the older row.
    since = Q(pk__gt=call.pk) | Q(
        started_at__gt=Subquery(call.approvals.order_by("id").values("created_at")[:1])
    )
    others = list(task.calls.actions().filter(since, kind=call.kind).exclude(pk=call.pk).defer("result"))
    similar = [
        other
        for other in others
        if other.code != call.code and (other.name == call.name or (call.args and other.args == call.args))
    ]
    step_of = _top_level_steps(task) if similar else {}
    same_step = (other for other in similar if step_of.get(other.place) == step_of.get(call.place))
    return next((other for other in others if other.digest == call.digest), None) or next(same_step, None)


def _top_level_steps(task: Task) -> dict[str, str]:
    """Map each place to the superstep of the top-level graph that contains it."""
    started = list(task.events.filter(kind="node.started").values_list("data", flat=True))
    parent_of = dict(task.calls.values_list("key", "place")) | {
        node["place"]: node["inside"] for node in started
    }
    supersteps = {node["place"]: node["superstep"] for node in started}

    def outermost(place: str) -> str:
        return outermost(parent_of[place]) if parent_of.get(place) else place

    return {place: supersteps.get(outermost(place), "") for place in parent_of}
