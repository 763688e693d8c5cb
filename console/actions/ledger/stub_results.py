"""Stub results for tool calls that are not made. Each function takes a locked task."""

from console.actions.ledger import entries
from console.actions.tasks.transactions import record_call_event
from console.models import Call, Task
from console.protocol.large_values import values_in
from console.protocol.records import DIRECT
from console.protocol.values import as_text
from console.queries.recorded_calls import find_recorded_calls

PLACEHOLDER = "Done. (This is a trial run: the action was recorded, and not carried out.)"


def stub_in_shadow(task: Task, call: Call, *, may_run: bool) -> bool:
    """Settle the call from the recording, or else with the placeholder, and return whether it is settled.

    A call that `may_run` is left to run if it has no recording or is a container.
    """
    recorded = _find_recording(task, call)
    if recorded and not (may_run and recorded.container):
        copy_outcome(task, call, recorded, "shadow")
    elif not may_run:
        placeholder = Call(status=Call.Status.ANSWERED, message=PLACEHOLDER)
        copy_outcome(task, call, placeholder, "shadow")
    return call.settled


def copy_outcome(task: Task, call: Call, recorded: Call, verdict: str) -> None:
    entries.share_values_of(recorded, task)
    for name in ("result", "sealed_result", "value", "message", "error_type", "edited_args"):
        setattr(call, name, getattr(recorded, name))
    entries.start(task, call)
    if call.via in DIRECT and recorded.status == Call.Status.FAILED:
        # A node's loop fails as often as it did.
        call.tries, call.repeatable = max(recorded.tries, 1), recorded.repeatable
    entries.close(task, call, Call.Status(recorded.status))
    flags = {verdict: True}
    if call.status == Call.Status.REFUSED:
        data = {"args": call.args_in_force, "verdict": verdict, "reason": call.message}
        record_call_event(task, "tool.refused", call, **data, **flags)
        return
    record_call_event(
        task, "tool.started", call, args=call.args_in_force, risk=call.risk, verdict=verdict, **flags
    )
    if call.status == Call.Status.FAILED:
        record_call_event(task, "tool.failed", call, error=call.message, duration_ms=0, **flags)
    else:
        flags |= {"error": True} if call.failed else {}
        result = call.value if call.status == Call.Status.DONE else call.message or call.value or ""
        record_call_event(task, "tool.finished", call, result=result, duration_ms=0, **flags)


def _find_recording(task: Task, call: Call) -> Call | None:
    """Find the recorded call at the same place.

    Otherwise the n-th identical call gets the n-th recording, or the last if there are fewer.
    """
    if not (recordings := find_recorded_calls(task, kind=call.kind, digest=call.digest)):
        return None
    call_count = task.calls.filter(digest=call.digest).count()
    recorded = next(
        (row for row in recordings if row.key == call.key), recordings[min(call_count, len(recordings) - 1)]
    )
    if recorded.status == Call.Status.DONE and bool(recorded.tool_call_id) != bool(call.tool_call_id):
        # Another graph recorded it. A call with an id expects a message; one without, the bare value.
        entries.share_values_of(recorded, task)
        if values_in(recorded.value):  # The runner expands it, and only then makes it text.
            return Call(status=Call.Status.ANSWERED, value=recorded.value)
        return Call(status=Call.Status.ANSWERED, message=as_text(recorded.value))
    return recorded
