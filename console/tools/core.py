"""The tools that every defined agent has."""

from django.db.models import QuerySet
from langchain_core.tools import ToolException, tool
from langgraph.types import interrupt

from console.models import Call
from console.protocol.keys import INITIAL_RULE, PERSONAL
from console.protocol.values import as_text
from console.queries.large_values import whole_of_call
from console.tools.context import current_task_context

PAGE_CHARACTERS = 6000


@tool
def give_up(reason: str) -> str:
    """End the task without an answer, because it cannot be done. Say why."""
    return interrupt({"type": "give_up", "reason": reason})


@tool
def hand_over(reason: str) -> str:
    """Pass the task to a person, because it needs one. Say why."""
    interrupt({"type": "hand_over", "reason": reason})
    return "A person has handed the task back. Do what you can yourself."


@tool
def read_result(id: str, offset: int = 0) -> str:
    """Read more of a tool result that was cut short, from the character at `offset`."""
    if (call := tool_results().filter(tool_call_id=id[:200]).last()) is None:
        raise ToolException(f"There is no result with the id {id}.")
    text, start = result_text(call), max(offset, 0)
    end = start + PAGE_CHARACTERS
    return text[start:end] + (f"\n[More follows at offset {end} of {len(text)}.]" if end < len(text) else "")


def tool_results() -> QuerySet[Call]:
    """Return the thread's tool calls from the ledger, which keeps their full results."""
    calls = Call.objects.filter(task__thread__in=current_task_context().threads, kind=Call.Kind.TOOL)
    return calls.filter(status__in=(Call.Status.DONE, Call.Status.ANSWERED)).only("task", "value", "message")


def result_text(call: Call) -> str:
    result = call.message if call.value is None else call.value
    return as_text(whole_of_call(result, call))


CORE_TOOLS = [give_up, hand_over, read_result]
for _tool in CORE_TOOLS:
    _tool.metadata = {INITIAL_RULE: {"risk": "read"}, PERSONAL: True}
