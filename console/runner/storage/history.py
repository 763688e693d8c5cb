"""Fills the gaps in a thread's message history before its next task starts."""

from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ...protocol.messages import GetEarlierTurns
from ...protocol.records import RecordedOutcome
from ...protocol.task_context import CANCELLED_TURN_MESSAGE
from ...protocol.values import as_list, digest, to_masked_json
from ..loops import shielded
from ..run import Run

_NOT_RUN = "This call was not carried out: the task ended first."
_CUT_SHORT = "This call has no result: its task ended first. It may or may not have taken effect."


async def with_history(run: Run, messages: Any, last_task: str | None) -> Any:
    """Return the task's input, preceded by what the thread's `messages` lack.

    A provider refuses a tool call without a result, and an agent should know what people answered for it.
    """
    given = run.start.input
    if not (isinstance(given, dict) and "messages" in given):
        return given
    stored = messages if isinstance(messages, list) else []
    if run.start.client and len(new := _without_late_results(given["messages"], stored)) < len(
        as_list(given["messages"])
    ):
        given = {**given, "messages": new}
    answered = [each.get("tool_call_id") for each in as_list(given["messages"]) if isinstance(each, dict)]
    asked = [call for call in _open_calls(stored) if not (call["id"] and call["id"] in answered)]
    named = [(call["id"] or "", digest(call["name"], call["args"])) for call in asked]
    request = GetEarlierTurns(UUID(last_task) if last_task else None, named)
    earlier = await shielded(run.launch(run.request(request)))
    missing: list[Any] = [
        ToolMessage(_result_text(run, result), name=call["name"], tool_call_id=call["id"])
        for call, result in zip(asked, earlier.results, strict=True)
    ]
    last: Any = next(reversed(missing or stored), None)
    if earlier.cancelled and missing and last.content == _NOT_RUN:
        last.content += f" {CANCELLED_TURN_MESSAGE}"
    elif earlier.cancelled and last and not isinstance(last, AIMessage):
        missing.append(AIMessage(CANCELLED_TURN_MESSAGE))
    for requests, answer in earlier.manual_turns:
        missing += [*requests, AIMessage(answer)]
    return {**given, "messages": missing + as_list(given["messages"])} if missing else given


def _without_late_results(given: Any, stored: list[Any]) -> list[Any]:
    """A chat front end answers the calls that it saw open. One that has got its result since takes no second."""
    done = [each.tool_call_id for each in stored if isinstance(each, ToolMessage)]
    open_ids = [call["id"] for call in _open_calls(stored)]
    stored_ids = [each.id for each in stored if isinstance(each, BaseMessage) and each.id]
    kept = []
    for message in as_list(given):
        if isinstance(message, dict) and message.get("id") not in stored_ids:
            open_ids += [
                call.get("id") for call in as_list(message.get("tool_calls")) if isinstance(call, dict)
            ]
            if message.get("tool_call_id") in done and message["tool_call_id"] not in open_ids:
                continue
        kept.append(message)
    return kept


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


def _open_calls(messages: list[Any]) -> list[Any]:
    """Return the tool calls of the last reply that have no result."""
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            return [call for call in getattr(message, "tool_calls", ()) if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def _result_text(run: Run, recorded: RecordedOutcome) -> Any:
    if recorded.result is None:
        return recorded.text or _NOT_RUN
    result = run.serializer.unpack(recorded.result).get("value")
    return result.content if isinstance(result, ToolMessage) else str(to_masked_json(result))
