"""Writes the outcome of a tool call or classed node to the ledger, and reads a recorded one back."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from django.utils import timezone
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from console.actions.approvals.approval_requests import mark_in_doubt
from console.actions.ledger import tool_calls
from console.models import Call, Task
from console.policy.doubt import describe_error, leaves_doubt
from console.policy.values import as_list
from console.runtime.frames import Frame
from console.runtime.loops import Outcome
from console.runtime.run import Run
from console.runtime.storage.serializer import rebuilt_error


class Next(Enum):
    """What the gate does once an outcome is recorded."""

    RETURN = auto()
    RETRY = auto()
    PAUSE = auto()


async def record_outcome(
    frame: Frame, call: Call, outcome: Outcome, display_value: Callable[[Any], Any], *, may_retry: bool
) -> Next:
    """`frame` is the call's own."""
    error = outcome.error
    frame.end(error)
    call.container = call.container or frame.container
    if not frame.latched and (error is None or isinstance(error, ParentCommand)):
        await _record_result(frame, call, outcome, display_value)
        return Next.RETURN
    if frame.latched or isinstance(error, GraphBubbleUp):
        return await _record_interruption(frame, call)
    assert error is not None
    return await _record_error(frame.run, call, error, may_retry=may_retry)


async def _record_result(
    frame: Frame, call: Call, outcome: Outcome, display_value: Callable[[Any], Any]
) -> None:
    if outcome.error:  # A `Command` for the parent graph, which LangGraph raises.
        key, value = "to_parent", outcome.error.args[0]
        displayed = value
    else:
        key, value = "value", outcome.value
        displayed = display_value(value)
    packed, call.inexact = frame.run.serializer.pack_or_describe({key: value})
    failed = frame.handled_error or _is_error_result(value, call)
    # Only a plain answer means the same to another task: not a change of state, nor a handled error.
    if frame.container or call.inexact or call.acted or failed or isinstance(value, Command):
        call.cache_key = ""
    call.finished_at = timezone.now()

    def finish(task: Task) -> None:
        tool_calls.finish(task, call, packed, displayed, **({"error": True} if failed else {}))

    if call.is_action or call.acted or call.cache_key:
        await frame.run.write(finish)
    else:  # A read that a crash loses is made again, and nothing that follows from it is durable before it.
        frame.run.enqueue(finish)


async def _record_interruption(frame: Frame, call: Call) -> Next:
    """Something inside the call paused."""
    if not (frame.container or call.repeatable):
        cause = "It was stopped partway, at a call inside it. Running it again repeats what came before."
        await frame.run.write(lambda task: mark_in_doubt(task, call, cause))
        return Next.PAUSE
    await frame.run.write(lambda task: tool_calls.suspend(task, call))
    # Without a latch it is a sub-agent's breakpoint, which LangGraph carries up by itself.
    return Next.PAUSE if frame.latched else Next.RETURN


async def _record_error(run: Run, call: Call, error: BaseException, *, may_retry: bool) -> Next:
    description = describe_error(error)
    if not (call.is_action and leaves_doubt(error)):
        call.inexact = bool(vars(error)) and not call.tool_call_id  # Such as an HTTP error's `response`.
        await run.write(lambda task: tool_calls.fail(task, call, error, description))
        return Next.RETURN
    if call.repeatable and may_retry:
        await run.write(lambda task: tool_calls.fail(task, call, error, description, again=True))
        return Next.RETRY
    await run.write(lambda task: mark_in_doubt(task, call, f"It ended with {description}"))
    return Next.PAUSE


def _is_error_result(result: Any, call: Call) -> bool:
    if isinstance(result, Command) and isinstance(result.update, dict):
        messages = result.update.get("messages")
        own = [each for each in as_list(messages) if getattr(each, "tool_call_id", None) == call.tool_call_id]
        return any(_is_error_result(each, call) for each in own)
    return isinstance(result, ToolMessage) and result.status == "error"


def recorded_outcome(run: Run, call: Call) -> Outcome:
    if call.status == Call.Status.FAILED:
        return Outcome(error=rebuilt_error(call) or _error_by_name(call))
    if call.status != Call.Status.DONE:
        return Outcome()
    result = run.serializer.unpack(call.result)
    if "value" in result:
        return Outcome(result["value"])
    return Outcome(error=ParentCommand(result["to_parent"]))


def _error_by_name(call: Call) -> ToolException:
    """The class has moved or gone. Keep its name, so that the model is told what it was told the first time."""
    name = call.error_type.rpartition(":")[2].rpartition(".")[2]
    return type(name or ToolException.__name__, (ToolException,), {})(call.message)
