"""What the requester gets from a graph's output, and whether the task counts as a success."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from console.models import Call
from console.policy.causes import in_english
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.protocol.causes import Cause, because
from console.protocol.messages import Finished
from console.protocol.values import mask_secrets, to_masked_json
from console.worker.call_records import notes_on

_MIN_QUOTE_LENGTH = 30  # Characters.
_TRUNCATIONS = {
    Reason.LENGTH: because("reply_cut_off"),
    Reason.CONTENT_FILTER: because("reply_filtered"),
}


@dataclass(frozen=True)
class Ending:
    stop: Stop
    output: Any = None
    answer: str = ""


def ending(stop: Stop, finished: Finished, noted: Sequence[Call]) -> Ending:
    """`noted` has the calls whose results hold something that was written for the model alone."""
    last, last_reply = finished.last_message, finished.last_reply
    text = "" if last is None or last.type == "human" else mask_secrets(last.text)
    end = Ending(stop, to_masked_json(finished.output), text)
    if stop.status != Status.SUCCEEDED:
        return replace(end, answer=_strip_model_notes(text, noted) if last and last.type == "ai" else "")
    refused = [call for call in noted if call.status == Call.Status.REFUSED and call.message in text]
    if last and last.type == "tool" and refused:
        cause = _refusal(refused[-1])
        return Ending(Stop(Status.CANCELLED, Reason.REJECTED, cause), _strip_model_notes(end.output, noted))
    if last and last.is_error:
        return Ending(
            failure(Reason.ERROR, because("ended_on_error", tool=last.name or because("a_tool"))), end.output
        )
    end = replace(end, answer=_strip_model_notes(text, noted))
    last_cut = last_reply.cut_off if last_reply else None
    if last is None or last.type == "human":
        # Nothing tells whether the reply is the result, or a label that was meant to be short.
        return replace(end, stop=_cut_off(Status.SUCCEEDED, last_cut)) if last_cut else end
    cut = last.cut_off or (last_cut if last_reply and _quotes(text, last_reply.text.strip()) else None)
    return replace(end, stop=_cut_off(Status.FAILED, cut)) if cut else end


def _cut_off(status: Status, how: str) -> Stop:
    return Stop(status, Reason(how), _TRUNCATIONS[Reason(how)])


def _quotes(answer: str, reply: str) -> bool:
    """Whether the graph put the reply in a message of its own. A word or two may be there by chance."""
    return reply in answer and len(reply) >= min(_MIN_QUOTE_LENGTH, len(answer) / 3)


def _refusal(call: Call) -> Cause:
    return because("call_refused", tool=call.name)


def _strip_model_notes(value: Any, noted: Sequence[Call]) -> Any:
    if isinstance(value, dict):
        return {key: _strip_model_notes(item, noted) for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_model_notes(item, noted) for item in value]
    for call in noted if isinstance(value, str) else ():
        if call.status == Call.Status.REFUSED and call.message:
            value = value.replace(call.message, in_english(_refusal(call)))
        for note in filter(None, notes_on(call)):
            value = value.replace(f"{note}\n\n", "").replace(f"\n\n{note}", "").replace(note, "")
    return value
