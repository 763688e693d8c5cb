"""The node boundary: gives each attempt of a node its frame, records it, and enforces its pause."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from django.db import connections
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import PregelExecutableTask, Send

from console.actions.agents.catalog import ToolDefinition
from console.actions.ledger import entries
from console.actions.tasks import budgets
from console.memory import gate_rules
from console.models import Call, Task
from console.policy.doubt import describe_error
from console.policy.lifecycle import Reason, failure
from console.policy.questions import breakpoint_at
from console.policy.values import digest, json_size, mask_secrets, to_masked_json
from console.runtime import places
from console.runtime.action_gate import Request, pass_gate
from console.runtime.branches import Slot
from console.runtime.changed_graph import BRANCH, JOIN, PLACEHOLDER, node_removed
from console.runtime.frames import Frame, current
from console.runtime.loops import Outcome, Start, in_thread, on_loop, shielded
from console.runtime.scratchpad import with_scratchpad
from console.tools.context import MEMBER

# A breakpoint is a question whose position no interrupt() reaches.
_BREAKPOINTS = {"before": 1_000_000, "after": 1_000_001}


class GovernedNode:
    """Replaces a node's runnable, inside LangGraph's retry loop."""

    def __init__(self, parent: Frame, task: PregelExecutableTask, loop: Any) -> None:
        self.parent, self.run, self.task, self.loop = parent, parent.run, task, loop
        self.name = mask_secrets(task.name)[:200]
        self.hidden = TAG_HIDDEN in task.config.get("tags", ())
        self.superstep, self.place = places.of_node(parent, task, loop)
        # All the @task calls of an entrypoint have one step, though they may run one after another.
        self.is_task_call = task.path[-1] is True
        self.run.earlier.enter(self.place if self.is_task_call else self.superstep)
        if (
            parent.parent is None
            and not self.run.version.graph
            and self.name in gate_rules.MEMORY_SAVING_NODES
        ):
            self.run.answered = True
        self.attempts = 0
        # Nodes that were started together all reach their gates, so that their approvals open together.
        self.parent_paused = parent.latched
        if loop is not parent.loop:
            parent.container = True

    def invoke(self, input: Any, config: RunnableConfig) -> Any:
        if self._checkpoint is not None:
            self._checkpoint.result()
        slot_request = self.run.branches.acquire(self.parent.slot)
        try:
            with self._attempt(config, slot_request.result()) as (frame, config):
                if not self._is_action:
                    return self.task.proc.invoke(input, config)
                return self._as_action(frame, config, self.task.proc.invoke, in_thread).result().unwrap()
        finally:
            self.run.branches.release(slot_request)
            connections.close_all()

    async def ainvoke(self, input: Any, config: RunnableConfig) -> Any:
        if self._checkpoint is not None:
            await asyncio.shield(self._checkpoint)
        slot_request = self.run.branches.acquire(self.parent.slot)
        try:
            slot = slot_request.result() if slot_request.done() else await asyncio.wrap_future(slot_request)
            with self._attempt(config, slot) as (frame, config):
                if not self._is_action:
                    return await self.task.proc.ainvoke(input, config)
                start = on_loop(asyncio.get_running_loop())
                return await shielded(self._as_action(frame, config, self.task.proc.ainvoke, start))
        finally:
            self.run.branches.release(slot_request)

    async def astream(self, input: Any, config: RunnableConfig) -> AsyncIterator[Any]:
        yield await self.ainvoke(input, config)

    @property
    def _checkpoint(self) -> Any:
        """A future that is done once the preceding checkpoint is in the outbox, ahead of this node's calls."""
        return getattr(self.loop, "_put_checkpoint_fut", None)

    @property
    def _is_action(self) -> bool:
        """A node with a ledger row from an earlier run stays gated, whatever its class is now."""
        rows = self.run.recorded.get(self.place, {}).values()
        return self.name in self.run.classed_nodes or any(row.kind == Call.Kind.NODE for row in list(rows))

    @contextmanager
    def _attempt(self, config: RunnableConfig, slot: Slot) -> Iterator[tuple[Frame, RunnableConfig]]:
        self.attempts += 1
        if self.attempts > 1 and not self.run.original:
            self._forget_failed_attempt()
        path = (*self.parent.path, self.name)
        frame = Frame(
            self.run, self.place, self.parent, path, self.name, self.task.input, self.loop, slot=slot
        )
        self.run.frames[self.task.id] = frame
        frame.member = self.task.config["metadata"].get(MEMBER, "")
        frame.superstep = "" if self.is_task_call else self.superstep
        facts = {"node": self.name, "path": path, "place": self.place}
        began, error, token = None, None, current.set(frame)
        try:
            if self.parent_paused or self.parent.halted:
                frame.unwind()
            if PLACEHOLDER in self.task.config["metadata"]:
                frame.unwind(node_removed(self.name))
            self._breakpoint(frame, "before", self.loop.interrupt_before)
            if frame.latched:
                frame.unwind()
            if not self.hidden:
                self._count_step(frame)
                began = time.monotonic()
                checkpoint = self.loop.checkpoint["id"]
                self.run.record_event(
                    "node.started",
                    **facts,
                    inside=self.parent.place,
                    superstep=self.superstep,
                    attempt=self.attempts,
                    checkpoint=checkpoint,
                )
            yield frame, with_scratchpad(config, self.task)
        except BaseException as raised:
            error = raised
        finally:
            current.reset(token)
        frame.end(error)
        if frame.latched:
            self.parent.latch()
        if began is not None:
            self._record_end(frame, error, facts | {"duration_ms": round((time.monotonic() - began) * 1000)})
        if frame.latched and not isinstance(error, asyncio.CancelledError):
            raise GraphInterrupt(())
        if error is None:
            self._breakpoint(frame, "after", self.loop.interrupt_after)
        frame.latched = True  # Whatever it left running may make no more calls.
        if isinstance(error, SystemExit | KeyboardInterrupt):
            raise RuntimeError(f"The node raised {error!r}.") from error  # These would stop the shared loop.
        if error is not None:
            raise error

    def _breakpoint(self, frame: Frame, side: str, nodes: Any) -> None:
        """LangGraph lets any resume pass a breakpoint, even one after a crash, so the ledger guards it."""
        applies = not self.hidden and (nodes == "*" or self.task.name in (nodes or ()))
        if applies and (self.place, _BREAKPOINTS[side]) not in self.run.answers:
            frame.ask(breakpoint_at(self.name, side), _BREAKPOINTS[side])
            frame.latch()

    def _count_step(self, frame: Frame) -> None:
        run = self.run
        if run.original:
            if differs := run.original.visit(self.place, frame.path):
                frame.unwind(differs)
        elif self.superstep not in run.supersteps and (
            spent := budgets.before_step(run.task, len(run.supersteps))
        ):
            frame.unwind(spent)
        run.supersteps.add(self.superstep)
        steps = len(run.supersteps)

        def advance(task: Task) -> None:
            task.node, task.steps = self.name, max(task.steps, steps)

        run.enqueue(advance)

    def _forget_failed_attempt(self) -> None:
        """Let a retry get fresh answers, unless the failed attempt performed an action or asked a question."""
        rows = self.run.recorded.get(self.place, {}).values()
        if rows and not any(row.is_action or row.kind == Call.Kind.QUESTION for row in rows):
            del self.run.recorded[self.place]
            self.run.enqueue(lambda task: entries.invalidate_place(task, self.place))

    def _record_end(self, frame: Frame, error: BaseException | None, facts: dict[str, Any]) -> None:
        if not frame.latched and (error is None or isinstance(error, ParentCommand)):
            writes = list(self.task.writes)
            branches = [key.removeprefix(BRANCH) for key, _ in writes if key.startswith(BRANCH)]
            sends = [value.node for _, value in writes if isinstance(value, Send)]
            changed = {
                key: json_size(value) for key, value in writes if not key.startswith((BRANCH, "__", JOIN))
            }
            self.run.record_event(
                "node.finished", **facts, next=list(dict.fromkeys(branches + sends)), changed=changed
            )
        elif frame.latched or isinstance(error, GraphBubbleUp | asyncio.CancelledError):
            self.run.record_event("node.paused", **facts)
        elif error is not None:
            self.run.record_event("node.failed", **facts, error=describe_error(error))

    def _as_action(self, frame: Frame, config: RunnableConfig, invoke: Any, start: Start) -> Future[Outcome]:
        """Gate the whole node, for effects that it makes without a tool. Its result is its writes."""
        task = self.task

        def perform(call: Call) -> Any:
            async def awaited() -> Any:
                return {"returned": await invoke(task.input, config), "writes": list(task.writes)}

            if start is in_thread:
                return {"returned": invoke(task.input, config), "writes": list(task.writes)}
            return awaited()

        async def gate() -> Any:
            call, outcome = await pass_gate(frame, request)
            if call.status == Call.Status.REFUSED:
                frame.unwind(failure(Reason.REJECTED, call.message))
            if call.status == Call.Status.ANSWERED:
                answered = start(request.context, lambda: self._write_answer(call.value, config, start))
                return await shielded(answered)
            result = outcome.unwrap()
            task.writes.clear()
            task.writes.extend(map(tuple, result["writes"]))
            return result["returned"]

        state = to_masked_json(task.input)
        draft = Call(
            kind=Call.Kind.NODE,
            name=self.name,
            args=state if isinstance(state, dict) else {"input": state},
            digest=digest(self.name, self.place),
        )
        request = Request(
            draft,
            ToolDefinition("", {}),
            task,
            perform,
            lambda result: to_masked_json(result["returned"]),
            start,
            copy_context(),
        )
        return self.run.launch(gate())

    def _write_answer(self, update: Any, config: RunnableConfig, start: Start) -> Any:
        """Take a person's value as the node's update, and follow the node's edges as if it had run."""

        async def awaited() -> Any:
            for writer in self.task.writers:
                await writer.ainvoke(update, config)

        if start is not in_thread:
            return awaited()
        for writer in self.task.writers:
            writer.invoke(update, config)
        return None
