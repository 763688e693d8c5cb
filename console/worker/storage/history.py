"""What a thread's earlier tasks have left that its checkpoints do not show."""

from uuid import UUID

from django.db.models import Exists, OuterRef

from console.models import Call, Task
from console.policy.lifecycle import Reason
from console.protocol.messages import EarlierTurns, GetEarlierTurns
from console.protocol.records import RecordedOutcome
from console.protocol.values import as_list
from console.worker.run import Run

_UNKNOWN = "This call started, but its result was lost. It may or may not have taken effect."


def withdrawn_checkpoint(task_id: str, asking: Task) -> str | None:
    """Return the first checkpoint of an earlier turn, if that was cancelled before any action.

    A client has seen its thread's checkpoints, and rolls back by itself.
    """
    if asking.client:
        return None
    cancelled = Task.objects.filter(
        pk=task_id, thread=asking.thread_id, stop_reason=Reason.CANCELLED, origin=None
    )
    acted = Call.objects.actions().filter(task=OuterRef("pk"))
    return cancelled.filter(~Exists(acted)).values_list("checkpoint", flat=True).first()


async def earlier_turns(run: Run, request: GetEarlierTurns) -> EarlierTurns:
    return await run.read(lambda: _earlier_turns(run.task, request))


def _earlier_turns(task: Task, request: GetEarlierTurns) -> EarlierTurns:
    earlier = Task.objects.filter(thread=task.thread_id, number__lt=task.number)
    last = earlier.filter(pk__in=[request.last_task]).values_list("pk", "number", "stop_reason").first()
    last_id, last_number, why = last or (None, 0, "")
    turns = []
    for manual in earlier.filter(number__gte=last_number).exclude(answered_by="").order_by("number"):
        if manual.client and manual.client.get("reply_saved"):
            continue
        unseen = manual.number > last_number and isinstance(manual.input, dict)
        turns.append((as_list(manual.input.get("messages", [])) if unseen else [], manual.answer))
    results = [_result(last_id, *call) for call in request.open_calls]
    return EarlierTurns(results, why == Reason.CANCELLED, turns)


def _result(task_id: UUID | None, tool_call_id: str, digest: str) -> RecordedOutcome:
    call = Call.objects.filter(task=task_id, digest=digest, tool_call_id__in=(tool_call_id, "")).last()
    if call and call.status == Call.Status.DONE:
        return RecordedOutcome(bytes(call.result or b""), "", "", None)
    if call and call.status in (Call.Status.STARTED, Call.Status.IN_DOUBT, Call.Status.SUSPENDED):
        return RecordedOutcome(None, "", _UNKNOWN, None)
    return RecordedOutcome(None, "", call.message if call else "", None)
