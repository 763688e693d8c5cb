"""The gates of a replay, which answer from the origin's ledger. Each function takes a task that is locked."""

from decimal import Decimal
from typing import Any

from console.actions import ledger
from console.actions.cards import record_call
from console.actions.changes import record
from console.actions.prompts import store_prompt
from console.actions.stand_ins import copy_outcome
from console.models import Call, Task
from console.policy.lifecycle import HAND_ON, Reason, Status, Stop, failure


def tool_call(task: Task, draft: Call) -> tuple[Call, Stop | None]:
    call, found = _find(task, draft)
    if not isinstance(found, Call):
        return call, found
    task.tool_calls += call.pk is None
    call.risk, call.approved, call.warning = found.risk, found.approved, found.warning
    if is_entered(found):
        call.edited_args = found.edited_args
        ledger.start(task, call)
        record_call(task, "tool.started", call, args=call.args_in_force, risk=call.risk, verdict="replayed")
    else:
        copy_outcome(task, call, found, "replayed")
    return call, None


def model_call(task: Task, draft: Call, prompt: list[dict[str, Any]]) -> tuple[Call, Stop | None]:
    call, found = _find(task, draft)
    if not isinstance(found, Call):
        return call, found
    call.name, call.prompt, call.cost = found.name, store_prompt(task, prompt), Decimal(0)
    call.result, call.value, call.message, call.position = (
        found.result,
        found.value,
        found.message,
        found.position,
    )
    call.error_type = found.error_type
    ledger.start(task, call)
    record_call(task, "model.started", call, messages=len(prompt), replayed=True)
    if found.digest != call.digest:
        detail = f"In the step “{call.node}” the prompt or the model differs. The recorded reply is used."
        record(task, "replay.differs", node=call.node, call=call.pk, detail=detail)
    ledger.close(task, call, Call.Status(found.status))
    if found.status == Call.Status.FAILED:
        record_call(task, "model.failed", call, error=call.message, duration_ms=0, replayed=True)
    else:
        free = {"duration_ms": 0, "cost": 0, "input_tokens": 0, "output_tokens": 0}
        record_call(task, "model.finished", call, reply=call.value, replayed=True, **free)
    return call, None


def is_entered(recorded: Call) -> bool:
    """A `read` tool that holds a sub-agent is run again, so that the steps inside it are compared too."""
    return recorded.container and not recorded.is_action


def diverged(detail: str) -> Stop:
    return failure(Reason.REPLAY_DIVERGED, detail)


def beyond_the_record(origin: Task, detail: str) -> Stop:
    """For a replay that goes on where its origin did not. Only the origin's own code could have stopped it
    from going on, if it was not stopped from outside."""
    if origin.stop_reason == Reason.ERROR or (origin.status == Status.SUCCEEDED and not origin.answered_by):
        return diverged(detail)
    return Stop(
        Status.FAILED if origin.status == Status.FAILED else Status.CANCELLED,
        Reason(origin.stop_reason or Reason.CANCELLED),
        f"The replay matches as far as the original went. {origin.stop_detail}".strip(),
    )


def _find(task: Task, draft: Call) -> tuple[Call, Call | Stop | None]:
    """The replay's own row; and the origin's, or why there is none, unless the call is already answered."""
    call = ledger.find(task, draft)
    if call.settled:
        return call, None
    if task.status != Status.RUNNING:
        return call, HAND_ON
    if (origin := task.origin) is None:
        return call, failure(Reason.ERROR, "The original task has been deleted.")
    recorded = origin.calls.filter(key=draft.key).first()
    if recorded and (recorded.settled or is_entered(recorded)):
        return call, recorded
    now = f"In the step “{draft.node}”, today's code calls {_named(draft)}"
    if recorded:
        return call, beyond_the_record(origin, f"{now}, for which the original has no result.")
    others = origin.calls.filter(place=draft.place).exclude(kind=Call.Kind.QUESTION)
    if instead := others.exclude(key__in=task.calls.values("key")).first():
        return call, diverged(f"{now}, where the original called {instead.signature}.")
    finished = (
        origin.events.filter(kind="node.finished", data__place=draft.place).exists()
        or origin.calls.filter(key=draft.place, status=Call.Status.DONE).exists()
    )
    detail = f"{now}, which the original did not."
    return call, diverged(detail) if finished else beyond_the_record(origin, detail)


def _named(draft: Call) -> str:
    if draft.kind == Call.Kind.NODE:
        return "for an action, since that step is now classed as one"
    return "a model" if draft.kind == Call.Kind.MODEL else draft.signature
