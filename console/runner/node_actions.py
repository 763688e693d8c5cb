"""Runs a node's code: freely, as one action because of its class, or as one from its first write."""

import asyncio
import time
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import PregelExecutableTask

from ..protocol.causes import verbatim
from ..protocol.messages import ActionAdmission
from ..protocol.records import CallKind, CallStatus, Draft, Problem, ProblemKind, ToolDefinition, Via
from ..protocol.values import digest, to_masked_json
from .action_gate import Request, pass_gate
from .effects import node_writes
from .effects.node_writes import display_update, state_keys
from .frames import Frame
from .loops import Outcome, Start, in_thread, on_running_loop, shielded, wait_in_thread

# For a thread that a node has started and not waited for, to reach the gate while the node can still wait there.
_GRACE_SECONDS = 0.25


def invoke(frame: Frame, task: PregelExecutableTask, input: Any, config: RunnableConfig) -> Any:
    if (gated := _gated_as(frame)) == Via.TOOL:
        return _as_action(frame, task, config, task.proc.invoke, in_thread).result().unwrap()
    try:
        if gated:
            node_writes.of_frame(frame, {}, in_thread).wait()
        outcome = Outcome(task.proc.invoke(input, config))
        if _has_left_work(frame):
            wait_in_thread(frame.run.launch(_await_left_work(frame)))
    except BaseException as error:
        if not frame.writes:
            raise
        outcome = Outcome(error=error)
    return (
        _after_writes(frame, task, config, outcome, in_thread).result().unwrap()
        if frame.writes
        else outcome.value
    )


async def ainvoke(frame: Frame, task: PregelExecutableTask, input: Any, config: RunnableConfig) -> Any:
    if (gated := _gated_as(frame)) == Via.TOOL:
        return await shielded(_as_action(frame, task, config, task.proc.ainvoke, on_running_loop()))
    try:
        if gated:
            await node_writes.of_frame(frame, {}, on_running_loop()).await_admission()
        outcome = Outcome(await task.proc.ainvoke(input, config))
        if _has_left_work(frame):
            await shielded(frame.run.launch(_await_left_work(frame)))
    except BaseException as error:
        if not frame.writes:
            raise
        outcome = Outcome(error=error)
    if not frame.writes:
        return outcome.value
    gate = _after_writes(frame, task, config, outcome, on_running_loop())
    return outcome.unwrap() if isinstance(outcome.error, asyncio.CancelledError) else await shielded(gate)


def _gated_as(frame: Frame) -> Via | None:
    """A node with a ledger row from an earlier run stays gated in that way, whatever its class is now."""
    for row in frame.expected:
        if row.kind == CallKind.NODE:
            return row.via
    return Via.TOOL if frame.node in frame.run.classed_nodes else None


def _has_left_work(frame: Frame) -> bool:
    return not frame.latched and not all(
        each.done() for each in (*frame.started.copy(), *frame.admissions.copy())
    )


async def _await_left_work(frame: Frame) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while frame.started and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    if admissions := frame.admissions.copy():
        await asyncio.wait(map(asyncio.wrap_future, admissions))


def _as_action(
    frame: Frame, task: PregelExecutableTask, config: RunnableConfig, invoke: Any, start: Start
) -> Future[Outcome]:
    def perform(admission: ActionAdmission) -> Any:
        async def awaited() -> Any:
            return _result(await invoke(task.input, config), task)

        return _result(invoke(task.input, config), task) if start is in_thread else awaited()

    async def gate() -> Any:
        return await _conclude(frame, task, config, await pass_gate(frame, request), start, request.context)

    state = to_masked_json(task.input)
    args = state if isinstance(state, dict) else {"input": state}
    draft = Draft(
        CallKind.NODE, digest(frame.node, frame.place), frame.node, args, state_keys=state_keys(frame)
    )
    request = Request(draft, ToolDefinition("", {}), task, perform, display_update, start, copy_context())
    return frame.run.launch(gate())


def _after_writes(
    frame: Frame, task: PregelExecutableTask, config: RunnableConfig, outcome: Outcome, start: Start
) -> Future[Outcome]:
    async def gate() -> Any:
        settled = await shielded(call.settled)
        if settled[0].outcome:  # It stands for all that the node did.
            frame.taken.update(row.key for row in frame.expected)
            frame.run.earlier.match(frame.place)
            if frame.run.original:
                frame.run.original.skip_inside(frame.path)
        return await _conclude(frame, task, config, settled, start, context)

    call, context = frame.writes.call, copy_context()
    if frame.awaits_answer or frame.has_asked:  # As on its own, it runs again from its first line.
        call.expect_reentry()
    call.finish(outcome if outcome.error else Outcome(_result(outcome.value, task)))
    return frame.run.launch(gate())


def _result(returned: Any, task: PregelExecutableTask) -> dict[str, Any]:
    """A node's result is its writes to the state."""
    return {"returned": returned, "writes": list(task.writes)}


async def _conclude(
    frame: Frame,
    task: PregelExecutableTask,
    config: RunnableConfig,
    settled: tuple[ActionAdmission, Outcome],
    start: Start,
    context: Any,
) -> Any:
    admission, outcome = settled
    status, recorded = admission.call.status, admission.outcome
    if recorded and status == CallStatus.REFUSED:
        frame.unwind(Problem(ProblemKind.REJECTED, verbatim(recorded.message)))
    if recorded and status == CallStatus.ANSWERED:
        task.writes.clear()
        return await shielded(
            start(context, lambda: _write_answer(task, recorded.value, config, start)).future
        )
    result = outcome.unwrap()
    task.writes.clear()
    task.writes.extend(map(tuple, result["writes"]))
    return result["returned"]


def _write_answer(task: PregelExecutableTask, update: Any, config: RunnableConfig, start: Start) -> Any:
    """Take a person's value as the node's update, and follow the node's edges as if it had run."""

    async def awaited() -> Any:
        for writer in task.writers:
            await writer.ainvoke(update, config)
        return update

    if start is not in_thread:
        return awaited()
    for writer in task.writers:
        writer.invoke(update, config)
    return update
