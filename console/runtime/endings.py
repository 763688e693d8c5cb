"""What the requester gets from a graph's output, and whether the task counts as a success."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from console.models import Call
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.policy.values import mask_secrets, to_masked_json
from console.runtime.replies import truncation_reason
from console.runtime.tool_gate import notes_on

_MIN_QUOTE_LENGTH = 30  # Characters.
_TRUNCATION_MESSAGES = {
    Reason.LENGTH: "The model's reply was cut off at its limit of tokens.",
    Reason.CONTENT_FILTER: "The provider's content filter stopped the model's reply.",
}


@dataclass(frozen=True)
class Ending:
    stop: Stop
    output: Any = None
    answer: str = ""


def ending(stop: Stop, output: Any, last_reply: BaseMessage | None, noted: Sequence[Call]) -> Ending:
    """`noted` has the calls whose results hold something that was written for the model alone."""
    last = _last_message(output)
    text = "" if last is None or last.type == "human" else mask_secrets(last.text)
    from_tool = last is not None and last.type == "tool"
    end = Ending(stop, to_masked_json(output), text)
    if stop.status != Status.SUCCEEDED:
        return replace(end, answer=_strip_model_notes(text, noted) if isinstance(last, AIMessage) else "")
    refused = [call for call in noted if call.status == Call.Status.REFUSED and call.message in text]
    if from_tool and refused:
        detail = _refusal(refused[-1])
        return Ending(Stop(Status.CANCELLED, Reason.REJECTED, detail), _strip_model_notes(end.output, noted))
    if getattr(last, "status", "") == "error":
        detail = f"The task ended on an error of {getattr(last, 'name', None) or 'a tool'}."
        return Ending(failure(Reason.ERROR, detail), end.output)
    end = replace(end, answer=_strip_model_notes(text, noted))
    last_cut = truncation_reason(last_reply) if last_reply else None
    if last is None or last.type == "human":
        # Nothing tells whether the reply is the result, or a label that was meant to be short.
        return (
            replace(end, stop=Stop(Status.SUCCEEDED, last_cut, _TRUNCATION_MESSAGES[last_cut]))
            if last_cut
            else end
        )
    cut = truncation_reason(last) or (
        last_cut if last_reply and _quotes(text, last_reply.text.strip()) else None
    )
    return replace(end, stop=failure(cut, _TRUNCATION_MESSAGES[cut])) if cut else end


def _quotes(answer: str, reply: str) -> bool:
    """Whether the graph put the reply in a message of its own. A word or two may be there by chance."""
    return reply in answer and len(reply) >= min(_MIN_QUOTE_LENGTH, len(answer) / 3)


def _refusal(call: Call) -> str:
    return f"The call of {call.name} was refused, and was not carried out."


def _strip_model_notes(value: Any, noted: Sequence[Call]) -> Any:
    if isinstance(value, dict):
        return {key: _strip_model_notes(item, noted) for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_model_notes(item, noted) for item in value]
    for call in noted if isinstance(value, str) else ():
        if call.status == Call.Status.REFUSED and call.message:
            value = value.replace(call.message, _refusal(call))
        for note in filter(None, notes_on(call)):
            value = value.replace(f"{note}\n\n", "").replace(f"\n\n{note}", "").replace(note, "")
    return value


def _last_message(output: Any) -> BaseMessage | None:
    match output:
        case (
            {"messages": [*_, BaseMessage() as last]} | [*_, BaseMessage() as last] | (BaseMessage() as last)
        ):
            return last
        case {"messages": [*_, {"content": str(text), "role": "tool"}]}:
            return ToolMessage(text, tool_call_id="")
        case {"messages": [*_, {"role": "user"}]}:
            return None
        case str(text) | {"messages": [*_, {"content": str(text)}]}:
            return AIMessage(text)
    messages = getattr(output, "messages", None)
    return _last_message(messages) if isinstance(messages, list) else None
