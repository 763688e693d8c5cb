"""The gates of a replay, which answer from the origin's ledger. Each function takes a locked task."""

from decimal import Decimal
from typing import Any

from console.actions.ledger import entries, unrecorded_writes
from console.actions.ledger.prompt_storage import store_prompt
from console.actions.ledger.stub_results import copy_outcome
from console.actions.tasks.transactions import detail_of, record_call_event, record_event
from console.models import Call, Event, Task
from console.policy.lifecycle import REQUEUE, Reason, Status, Stop, failure
from console.protocol.causes import NO_CAUSE, Cause, because, stored_cause
from console.protocol.providers import Failure, ModelKind
from console.protocol.records import SAFE_METHODS, Via
from console.protocol.values import digest, to_masked_json
from console.queries.counterparts import real_differences


def begin_tool_call(task: Task, draft: Call) -> tuple[Call, Stop | None]:
    call, original = _find_with_original(task, draft)
    if not isinstance(original, Call):
        return call, original
    task.tool_calls += call.pk is None and call.via != Via.REPLY
    call.risk, call.approved, call.warning = original.risk, original.approved, original.warning
    if should_rerun(original):
        call.edited_args = original.edited_args
        entries.start(task, call)
        record_call_event(
            task, "tool.started", call, args=call.args_in_force, risk=call.risk, verdict="replayed"
        )
    else:
        copy_outcome(task, call, original, "replayed")
    return call, None


def is_direct_read(call: Call) -> bool:
    """Code often makes such a request only once in a process, and keeps the answer."""
    return call.via == Via.HTTP and call.name.partition(" ")[0] in SAFE_METHODS and not call.is_action


def answers_tool_call(task: Task, draft: Call) -> bool:
    """A read of a host that the original's step did not ask is made now, and a reply is checked afresh."""
    recorded = Call.objects.filter(task=task.origin_id, place=draft.place, name=draft.name)
    return not (is_direct_read(draft) or draft.via == Via.REPLY) or recorded.exists()


def answers_model_call(task: Task, draft: Call, kind: ModelKind) -> bool:
    """The store embeds only what it has to, and tasks from before completions were recorded lack their rows."""
    if kind == ModelKind.CHAT or Call.objects.filter(task=task.origin_id, key=draft.key).exists():
        return True
    recorded = Event.objects.filter(task=task.origin_id, kind="model.started", data__has_key="operation")
    return kind == ModelKind.COMPLETION and recorded.exists()


def begin_model_call(task: Task, draft: Call, prompt: list[dict[str, Any]]) -> tuple[Call, Stop | None]:
    call, original = _find_with_original(task, draft)
    if not isinstance(original, Call):
        return call, original
    differs = _how_it_differs(task, original, draft, prompt) if original.digest != call.digest else NO_CAUSE
    call.name, call.prompt, call.cost = original.name, store_prompt(task, prompt), Decimal(0)
    call.result, call.value, call.message, call.position = (
        original.result,
        original.value,
        original.message,
        original.position,
    )
    call.error_type = original.error_type
    entries.share_values_of(original, task)
    entries.start(task, call)
    varies = {"varies": True} if original.digest != call.digest and not differs else {}
    record_call_event(task, "model.started", call, messages=len(prompt), replayed=True, **varies)
    if differs:
        detail = detail_of(differs + because("recorded_reply_used"))
        record_event(task, "replay.differs", node=call.node, call=call.pk, **detail)
    entries.close(task, call, Call.Status(original.status))
    if original.status == Call.Status.FAILED:
        error = {"error": call.message, "cause": Failure.recorded_as(call.message).cause.sentences}
        record_call_event(task, "model.failed", call, **error, duration_ms=0, replayed=True)
    else:
        zero_usage = {"duration_ms": 0, "cost": 0, "input_tokens": 0, "output_tokens": 0}
        record_call_event(task, "model.finished", call, reply=call.value, replayed=True, **zero_usage)
    return call, None


def compare_answers(task: Task) -> None:
    if (origin := task.origin) and any(real_differences(origin, origin.answer, None, task, task.answer)):
        record_event(task, "replay.differs", **detail_of(because("answer_differs")))


def _how_it_differs(task: Task, original: Call, draft: Call, prompt: list[dict[str, Any]]) -> Cause:
    """Return nothing if only the time or a made-up id does."""
    recorded = original.prompt_messages()
    if len(recorded) != len(prompt):
        return because("prompt_length_differs", node=draft.node, old=len(recorded), new=len(prompt))
    differences = real_differences(original.task, recorded, original.started_at, task, to_masked_json(prompt))
    if found := next(differences, None):
        old, new = found.excerpts()
        return because("prompt_differs", node=draft.node, change=f"“{old}” → “{new}”")
    same_model = draft.name in ("", original.name) or digest(draft.name, recorded) == original.digest
    return (
        NO_CAUSE
        if same_model
        else because("model_differs", node=draft.node, old=original.name, new=draft.name)
    )


def should_rerun(recorded: Call) -> bool:
    """A `read` tool that holds a sub-agent is run again, so that the steps inside it are compared too."""
    return recorded.container and not recorded.is_action


def divergence_stop(cause: Cause) -> Stop:
    return failure(Reason.REPLAY_DIVERGED, cause)


def stop_past_recording(origin: Task, cause: Cause) -> Stop:
    """Return the `Stop` for a replay that continues past the end of its origin.

    If the origin ended by its own code, the replay has diverged. If it was stopped from outside, the replay
    ends the same way.
    """
    if origin.stop_reason == Reason.ERROR or (origin.status == Status.SUCCEEDED and not origin.answered_by):
        return divergence_stop(cause)
    return Stop(
        Status.FAILED if origin.status == Status.FAILED else Status.CANCELLED,
        Reason(origin.stop_reason or Reason.CANCELLED),
        because("matches_so_far") + stored_cause(origin.stop_cause, origin.stop_detail),
    )


def _find_with_original(task: Task, draft: Call) -> tuple[Call, Call | Stop | None]:
    """Return the replay's own row, and the origin's row or a `Stop` that says why there is none.

    The second is None if the call is already settled.
    """
    call = entries.find(task, draft)
    if call.settled:
        return call, None
    if task.status != Status.RUNNING:
        return call, REQUEUE
    if (origin := task.origin) is None:
        return call, failure(Reason.ERROR, because("original_deleted"))
    recorded = origin.calls.filter(key=draft.key).first()
    if recorded and (recorded.settled or should_rerun(recorded)):
        return call, recorded
    made: dict[str, Any] = {"node": draft.node, "call": _describe_call(draft)}
    if recorded:
        return call, stop_past_recording(origin, because("call_without_result", **made))
    others = origin.calls.filter(place=draft.place, superseded=False).exclude(kind=Call.Kind.QUESTION)
    if instead := others.exclude(key__in=task.calls.values("key")).first():
        return call, divergence_stop(because("other_call", **made, original=instead.mention))
    finished = (
        origin.events.filter(kind="node.finished", data__place=draft.place).exists()
        or origin.calls.filter(key=draft.place, status=Call.Status.DONE).exists()
    )
    cause = because("extra_call", **made)
    return call, divergence_stop(cause) if finished else stop_past_recording(origin, cause)


def _describe_call(draft: Call) -> Cause:
    if draft.via == Via.WRITE:
        return because("for_write", write=unrecorded_writes.describe(draft))
    if draft.kind == Call.Kind.NODE:
        return because("for_classed_node")
    if draft.via == Via.FUNCTION:
        return because("for_classed_function", call=draft.mention)
    return because("a_model") if draft.kind == Call.Kind.MODEL else draft.mention
