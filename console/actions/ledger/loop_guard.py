"""Warns, and then stops, a branch that keeps repeating its calls."""

from django.db.models import Q

from console.actions.tasks.transactions import record_limit
from console.models import Call, Task, ToolRule
from console.policy import loops
from console.policy.lifecycle import Reason, Stop, failure
from console.protocol.causes import because
from console.protocol.records import DIRECT, Via

# No model could be warned about these, and code that polls is not stuck.
_UNGUARDED = (*DIRECT, Via.REPLY, Via.PROVIDER)
LOOP_WARNING = (
    "Warning: you have now made the same calls three times in a row. "
    "If you repeat them, the task will be stopped. Change your approach, or give your answer."
)


def check(task: Task, call: Call, rule: ToolRule) -> Stop | None:
    """Takes a locked task, and a call that is not saved yet."""
    if call.kind != Call.Kind.TOOL or call.via in _UNGUARDED or rule.polling:
        return None
    match loops.detect_loop(loops.without_fan_out(_recent_calls(task, call, rule))[::-1]):
        case loops.Loop.STOP:
            return failure(Reason.LOOP_DETECTED, because("kept_looping", tool=call.name))
        case loops.Loop.WARN:
            call.warning = LOOP_WARNING
            record_limit(task, "loop", because("looping", tool=call.name))
    return None


def _recent_calls(task: Task, call: Call, rule: ToolRule) -> list[tuple[str, str, str, str]]:
    """Return those of its branch, newest first, as `without_fan_out` takes them."""
    polling = ToolRule.objects.filter(agent=rule.agent_id, polling=True).values("name")
    calls = task.calls.filter(kind=Call.Kind.TOOL, branch=call.branch, pk__gt=task.loop_floor)
    recent = calls.exclude(Q(name__in=polling) | Q(via__in=_UNGUARDED)).only(
        "task", "node", "digest", "superstep", "place", "tool_call_id"
    )
    rows = [call, *recent.order_by("-id")[: loops.HISTORY_LENGTH * 4]]
    # A node that calls no model itself makes the calls of one reply side by side.
    models = task.calls.filter(kind=Call.Kind.MODEL, place__in={row.place for row in rows})
    converses = set(models.values_list("place", flat=True))
    return [
        (
            row.node,
            row.digest,
            row.superstep,
            row.place + ("" if row.place in converses else row.tool_call_id),
        )
        for row in rows
    ]
