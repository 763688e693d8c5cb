"""Fills the gaps in a thread's message history before its next task starts."""

from typing import Any

from django.db.models import Exists, OuterRef
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from console.models import Call, Task
from console.policy.lifecycle import CANCELLED_TURN_MESSAGE, Reason
from console.policy.values import as_list, digest, to_masked_json
from console.runtime.storage.serializer import Serializer

_NOT_RUN = "This call was not carried out: the task ended first."
_CUT_SHORT = "This call has no result: its task ended first. It may or may not have taken effect."
_UNKNOWN = "This call started, but its result was lost. It may or may not have taken effect."


def withdrawn_checkpoint(task_id: str, asking: Task) -> str | None:
    """Return the first checkpoint of an earlier turn, if that was cancelled before any action."""
    cancelled = Task.objects.filter(
        pk=task_id, thread=asking.thread_id, stop_reason=Reason.CANCELLED, origin=None
    )
    acted = Call.objects.actions().filter(task=OuterRef("pk"))
    return cancelled.filter(~Exists(acted)).values_list("checkpoint", flat=True).first()


def with_history(task: Task, messages: Any, last_run: Any, serializer: Serializer) -> Any:
    """Return the task's input, preceded by what the thread's `messages` lack. Call it on a database thread.

    A provider refuses a tool call without a result, and an agent should know what people answered for it.
    """
    if not (isinstance(task.input, dict) and "messages" in task.input):
        return task.input
    earlier = Task.objects.filter(thread=task.thread_id, number__lt=task.number)
    stored = messages if isinstance(messages, list) else []
    missing: list[Any] = _missing_results(stored, last_run, serializer)
    last_number, why = earlier.filter(pk=last_run).values_list("number", "stop_reason").first() or (0, "")
    last: Any = next(reversed(missing or stored), None)
    if why == Reason.CANCELLED and missing and last.content == _NOT_RUN:
        last.content += f" {CANCELLED_TURN_MESSAGE}"
    elif why == Reason.CANCELLED and last and not isinstance(last, AIMessage):
        missing.append(AIMessage(CANCELLED_TURN_MESSAGE))
    for manual in earlier.filter(number__gte=last_number).exclude(answered_by="").order_by("number"):
        if manual.number > last_number and isinstance(manual.input, dict):
            missing += as_list(manual.input.get("messages", []))
        missing.append(AIMessage(manual.answer))
    return {**task.input, "messages": missing + as_list(task.input["messages"])} if missing else task.input


def pair_tool_calls(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Add a result for each tool call that has none. A stateful sub-agent may hold a call that was cut short."""
    whole: list[BaseMessage] = []
    open_calls: dict[str, str] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, None)
        else:
            whole += [ToolMessage(_CUT_SHORT, name=name, tool_call_id=id) for id, name in open_calls.items()]
            open_calls = {
                call["id"]: call["name"] for call in getattr(message, "tool_calls", ()) if call["id"]
            }
        whole.append(message)
    return whole


def _missing_results(messages: list[Any], last_run: Any, serializer: Serializer) -> list[BaseMessage]:
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            asked = [call for call in getattr(message, "tool_calls", ()) if call["id"] not in answered]
            return [_result(call, last_run, serializer) for call in asked]
        answered.add(message.tool_call_id)
    return []


def _result(asked: Any, last_run: Any, serializer: Serializer) -> ToolMessage:
    alike = Call.objects.filter(task=last_run, digest=digest(asked["name"], asked["args"]))
    call = alike.filter(tool_call_id__in=(asked["id"], "")).last()
    text: Any = _NOT_RUN
    if call and call.status == Call.Status.DONE:
        result = serializer.unpack(call.result).get("value")
        text = result.content if isinstance(result, ToolMessage) else str(to_masked_json(result))
    elif call and call.status in (Call.Status.STARTED, Call.Status.IN_DOUBT, Call.Status.SUSPENDED):
        text = _UNKNOWN
    elif call and call.message:
        text = call.message
    return ToolMessage(text, name=asked["name"], tool_call_id=asked["id"])
