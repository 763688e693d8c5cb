"""Reports the outcome of a tool call or classed node to the worker, and rebuilds a recorded one."""

import itertools
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from ..protocol.causes import because, verbatim
from ..protocol.doubt import describe_error, error_name, leaves_doubt, was_never_sent
from ..protocol.framing import MessageTooLarge
from ..protocol.large_values import MAX_VALUE_BYTES, ValueTooLarge
from ..protocol.messages import ActionAdmission, FailAction, FinishAction, Next, Settled, SuspendAction
from ..protocol.records import CallKind, CallRecord, CallStatus, Problem, ProblemKind, RecordedOutcome
from ..protocol.values import as_list, mask_secrets, to_masked_json
from .frames import Frame
from .loops import Outcome


@dataclass(frozen=True)
class Redacted:
    """A result that may hold credentials."""

    exact: Any
    masked: Any
    shown: Any
    inexact: bool
    is_error: bool


async def report_outcome(
    frame: Frame,
    admission: ActionAdmission,
    outcome: Outcome,
    display_value: Callable[[Any], Any],
    hide: Callable[[str], str],
) -> Settled:
    """`frame` is the call's own."""
    run, call, error = frame.run, admission.call, outcome.error
    frame.end(error)
    if not frame.latched and (error is None or isinstance(error, ParentCommand)):
        try:
            result = _result(frame, call, outcome, display_value)
            if admission.confirms_result or call.acted:
                await run.request(result)
            else:  # A read that a crash loses is made again, and nothing that follows is durable before it.
                run.notify(result)
        except MessageTooLarge as refusal:  # The call has happened, so it must not be left in doubt.
            await run.request(_result(frame, call, Outcome(str(refusal)), str))
            frame.unwind(
                Problem(ProblemKind.ERROR, because("result_lost", tool=call.name) + verbatim(str(refusal)))
            )
        return Settled(CallStatus.DONE, Next.RETURN)
    if frame.latched or isinstance(error, GraphBubbleUp):
        settled = await run.request(SuspendAction(call.key, frame.container))
        # Without a latch it is a sub-agent's breakpoint, which LangGraph carries up by itself.
        return Settled(settled.status, Next.PAUSE) if frame.latched else settled
    assert error is not None
    failure = FailAction(
        call.key,
        frame.container,
        error_name(error),
        mask_secrets(hide(str(error))),
        mask_secrets(hide(describe_error(error))),
        leaves_doubt(error),
        inexact=bool(vars(error)) and not call.tool_call_id,  # Such as an HTTP error's `response`.
        never_sent=was_never_sent(error),
    )
    return await run.request(failure)


def _result(
    frame: Frame, call: CallRecord, outcome: Outcome, display_value: Callable[[Any], Any]
) -> FinishAction:
    if isinstance(result := outcome.value, Redacted):
        masked, exact = (frame.run.serializer.pack({"value": each}) for each in (result.masked, result.exact))
        facts = (to_masked_json(result.shown), result.inexact, result.is_error)
        return FinishAction(call.key, False, masked, *facts, False, None if exact == masked else exact)
    if outcome.error:  # A `Command` for the parent graph, which LangGraph raises.
        key, value = "to_parent", outcome.error.args[0]
        display_value = to_masked_json
    else:
        key, value = "value", outcome.value
    packed, inexact = frame.run.serializer.pack_or_describe(
        {key: value} | ({"writes": frame.sent} if frame.sent and call.kind == CallKind.TOOL else {})
    )
    if len(packed) > MAX_VALUE_BYTES:
        raise ValueTooLarge
    failed = frame.handled_error or _is_error_result(value, call)
    return FinishAction(
        call.key,
        frame.container,
        packed,
        display_value(value),
        inexact,
        failed,
        isinstance(value, Command) or bool(frame.sent),
    )


def _is_error_result(result: Any, call: CallRecord) -> bool:
    if isinstance(result, Command) and isinstance(result.update, dict):
        messages = result.update.get("messages")
        own = [each for each in as_list(messages) if getattr(each, "tool_call_id", None) == call.tool_call_id]
        return any(_is_error_result(each, call) for each in own)
    return isinstance(result, ToolMessage) and result.status == "error"


def recorded_outcome(frame: Frame, status: CallStatus, recorded: RecordedOutcome) -> Outcome:
    if status == CallStatus.FAILED:
        return Outcome(error=rebuilt_error(recorded) or _error_by_name(recorded))
    if status != CallStatus.DONE:
        return Outcome()
    result = frame.run.serializer.unpack(recorded.result)
    if writes := [*map(tuple, result.get("writes", ()))]:
        frame.send(writes)
        for outer in itertools.takewhile(lambda each: each.call, frame.ancestors()):
            outer.sent += writes
    if "value" in result:
        return Outcome(result["value"])
    return Outcome(error=ParentCommand(result["to_parent"]))


def rebuilt_error(recorded: RecordedOutcome) -> Exception | None:
    """Rebuild a recorded error with its own class, so that the graph's `except` clauses take the same path again."""
    module, _, name = recorded.error_type.partition(":")
    cls = getattr(sys.modules.get(module), name, None)
    if isinstance(cls, type) and issubclass(cls, Exception):
        with suppress(TypeError):
            # Neither its constructor nor its own __str__ is run: both want what was not recorded.
            subclass = type(name, (cls,), {"__init__": Exception.__init__, "__str__": Exception.__str__})
            return subclass(recorded.message)
    return None


def _error_by_name(recorded: RecordedOutcome) -> ToolException:
    """The class has moved or gone. Keep its name, so that the model is told what it was told the first time."""
    name = recorded.error_type.rpartition(":")[2].rpartition(".")[2]
    return type(name or ToolException.__name__, (ToolException,), {})(recorded.message)
