"""Reads what an ended task did, and the conversation that led up to it."""

from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from console.errors import Conflict
from console.models import Call, Task
from console.policy.lifecycle import Reason
from console.policy.questions import Shape
from console.protocol.large_values import REFERENCE
from console.protocol.values import as_list, as_text
from console.queries.large_values import whole
from console.queries.outputs import Histories
from console.releases.rules.cases import ToolUse
from console.releases.rules.grading import TaskResult

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_MAX_TURNS = 50
_MAX_HISTORY_BYTES = 8 << 20  # It is copied under locks, and into each task that starts from it.
_CONVERSION_ERRORS = (ValueError, TypeError, KeyError, NotImplementedError)


class HistoryTooLarge(Conflict):
    def __init__(self) -> None:
        message = _(
            "The large values in this thread's earlier turns pass %(limit)s MB, so they cannot be copied."
        )
        super().__init__(message % {"limit": _MAX_HISTORY_BYTES >> 20})


def hand_over_call_id(task: Task) -> int | None:
    """Return the id of the hand-over call, if any. A shadow task stops there: nobody hands it back."""
    return (
        task.calls.filter(kind=Call.Kind.QUESTION, name=Shape.HAND_OVER).values_list("pk", flat=True).first()
    )


def outcome_of(task: Task) -> str:
    if task.answered_by or hand_over_call_id(task):
        return Reason.HANDED_OVER.value
    return task.stop_reason if task.stop_reason in (Reason.HANDED_OVER, Reason.GAVE_UP) else task.status


def conduct_of(task: Task) -> TaskResult:
    calls = task.calls.filter(kind__in=(Call.Kind.TOOL, Call.Kind.NODE)).without_checks()
    calls = calls.only("task", "kind", "name", "args")
    used = {
        "max_model_calls": task.model_calls,
        "max_tokens": task.tokens,
        "max_cost": None if task.cost is None else float(task.cost),
        "max_seconds": task.running_seconds,
    }
    for call in calls:
        call.args = whole(call.args, task.thread_id)
    answer, output = whole([task.answer, output_of(task)], task.thread_id)
    return TaskResult(outcome_of(task), task.stop_detail, answer, output, [*map(tool_use_of, calls)], used)


def output_of(task: Task) -> Any:
    return Histories().expand(task.output, task.thread_id)


def tool_use_of(call: Call) -> ToolUse:
    """Return the call as requested. A node's arguments are left out: they are the task's whole state."""
    return ToolUse(name=call.name, args=call.args if call.kind == Call.Kind.TOOL else {})


def has_messages(graph_input: Any) -> bool:
    return isinstance(graph_input, dict) and "messages" in graph_input


def prepend_history(history: list[Any], graph_input: Any) -> Any:
    return graph_input | {"messages": history + _messages(graph_input)} if history else graph_input


def history_of(task: Task) -> list[dict[str, Any]] | None:
    """Return the thread's earlier messages in a format any graph can read, or None if it keeps none.

    Raises `HistoryTooLarge`.
    """
    from langchain_core.messages import convert_to_openai_messages

    if task.number == 1:
        return []
    if not has_messages(task.input):
        return None
    try:
        return convert_to_openai_messages(_history_from_output(task) or _history_from_earlier_tasks(task))
    except _CONVERSION_ERRORS:
        return None


def _history_from_output(task: Task) -> list["BaseMessage"]:
    """Includes tool calls and results. Empty if the graph outputs no messages, or has rewritten them."""
    from langchain_core.messages import convert_to_messages

    try:
        output = convert_to_messages(_expanded(_messages(output_of(task)), task))
    except _CONVERSION_ERRORS:
        return []
    input_contents = [
        (message.type, message.content) for message in convert_to_messages(_messages(task.input))
    ]
    contents = [(message.type, message.content) for message in output]
    return output[
        : max(
            (
                index
                for index in range(len(contents))
                if contents[index : index + len(input_contents)] == input_contents
            ),
            default=0,
        )
    ]


def _history_from_earlier_tasks(task: Task) -> list["BaseMessage"]:
    from langchain_core.messages import convert_to_messages

    earlier = Task.objects.filter(thread=task.thread_id, number__lt=task.number).order_by("-number")
    turns, messages = [*earlier.values_list("input", "answer")[:_MAX_TURNS]][::-1], list[Any]()
    for turn, answer in zip(turns, _expanded([turn[1] for turn in turns], task), strict=True):
        messages += _messages(turn[0]) + ([("assistant", answer)] if answer else [])
    return convert_to_messages(messages)


def _expanded(data: Any, task: Task) -> Any:
    if sum(int(found["size"]) for found in REFERENCE.finditer(as_text(data))) > _MAX_HISTORY_BYTES:
        raise HistoryTooLarge
    return whole(data, task.thread_id)


def _messages(state: Any) -> list[Any]:
    return as_list(state["messages"]) if has_messages(state) else []
