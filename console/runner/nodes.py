"""The node boundary: gives each attempt of a node its frame, records it, and enforces its pause."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_SEND, PUSH
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import PregelExecutableTask, Send

from ..protocol import messages
from ..protocol.keys import MEMBER
from ..protocol.messages import NodeEnded
from ..protocol.records import CallKind
from ..protocol.values import json_size, mask_name
from . import breakpoints, node_actions, places
from .branches import Slot
from .changed_graph import BRANCH, JOIN, PLACEHOLDER, node_removed
from .frames import Frame, current
from .loops import shielded, thread_hooks, wait_in_thread
from .run import OverBudget, Pause
from .scratchpad import with_scratchpad
from .storage.checkpoints import Checkpointer
from .writers import with_writers


class GovernedNode:
    """Replaces a node's runnable, inside LangGraph's retry loop."""

    def __init__(self, parent: Frame, task: PregelExecutableTask, loop: Any) -> None:
        self.parent, self.run, self.task, self.loop = parent, parent.run, task, loop
        self.name = mask_name(task.name)
        self.hidden = TAG_HIDDEN in task.config.get("tags", ())
        self.superstep, self.place = places.of_node(parent, task, loop)
        # All the @task calls of an entrypoint have one step, though they may run one after another.
        self.is_task_call = task.path[-1] is True
        self.run.earlier.enter(self.place if self.is_task_call else self.superstep)
        if parent.parent is None and self.name in self.run.start.after_answer:
            self.run.answered = True
        self.attempts = 0
        self._spent_keys: set[str] = set()  # Of calls whose errors have ended attempts.
        self._taken_before: set[str] = set()
        # Nodes that were started together all reach their gates, so that their approvals open together.
        self.paused = parent.latched
        if loop is not parent.loop:
            parent.container = True

    def invoke(self, input: Any, config: RunnableConfig) -> Any:
        if self._checkpoint is not None:
            self._checkpoint.result()
        slot = self.run.branches.acquire(self.parent.slot)
        try:
            slot.granted.result()
            if self._is_over_budget:
                wait_in_thread(self.run.launch(self._ask_for_steps(slot)))
            with self._attempt(config, slot) as (frame, config):
                return node_actions.invoke(frame, self.task, input, config)
        finally:
            self.run.branches.release(slot)
            thread_hooks.after_work()

    async def ainvoke(self, input: Any, config: RunnableConfig) -> Any:
        if self._checkpoint is not None:
            await asyncio.shield(self._checkpoint)
        slot = self.run.branches.acquire(self.parent.slot)
        try:
            if not slot.granted.done():
                await asyncio.wrap_future(slot.granted)
            if self._is_over_budget:
                await shielded(self.run.launch(self._ask_for_steps(slot)))
            with self._attempt(config, slot) as (frame, config):
                return await node_actions.ainvoke(frame, self.task, input, config)
        finally:
            self.run.branches.release(slot)

    async def astream(self, input: Any, config: RunnableConfig) -> AsyncIterator[Any]:
        yield await self.ainvoke(input, config)

    @property
    def _checkpoint(self) -> Any:
        """A future that is done once the preceding checkpoint is in the outbox, ahead of this node's calls."""
        return getattr(self.loop, "_put_checkpoint_fut", None)

    @property
    def _is_over_budget(self) -> bool:
        run = self.run
        counts = not (self.hidden or self.paused or run.original or self.superstep in run.supersteps)
        return counts and len(run.supersteps) >= run.state.max_steps

    async def _ask_for_steps(self, slot: Slot) -> None:
        while self._is_over_budget:
            try:
                await self.run.request(messages.BeginStep(len(self.run.supersteps)))
                return
            except OverBudget:
                self.paused = not await self.run.waits.wait(self.parent, slot)
            except Pause:
                self.paused = True

    @contextmanager
    def _attempt(self, config: RunnableConfig, slot: Slot) -> Iterator[tuple[Frame, RunnableConfig]]:
        self.attempts += 1
        if self.attempts > 1 and not self.run.original:
            self._forget_failed_attempt()
        path = (*self.parent.path, self.name)
        frame = Frame(
            self.run, self.place, self.parent, path, self.name, self.task.input, self.loop, slot=slot
        )
        frame.taken, frame.taken_before = {*self._spent_keys}, {*self._taken_before}
        self.run.frames[self.task.id], frame.node_id = frame, self.task.id
        frame.member = self.task.config["metadata"].get(MEMBER, "")
        frame.superstep = "" if self.is_task_call else self.superstep
        frame.send = self.task.config[CONF][CONFIG_KEY_SEND]
        frame.graph_run = places.of_graph_run(self.parent, self.loop)
        frame.is_pushed = self.task.path[0] == PUSH
        began, error, token = None, None, current.set(frame)
        try:
            if self.paused or self.parent.halted:
                frame.unwind()
            if PLACEHOLDER in self.task.config["metadata"]:
                frame.unwind(node_removed(self.name))
            if not self.hidden:
                breakpoints.guard(frame, self.task, "before", self.loop.interrupt_before)
            if frame.latched:
                frame.unwind()
            if not self.hidden:
                self._count_step(frame)
                began = self._clock()
                checkpoint = self.loop.checkpoint["id"]
                started = messages.NodeStarted(
                    self.name,
                    [*path],
                    self.place,
                    self.parent.place,
                    self.superstep,
                    self.attempts,
                    checkpoint,
                    places.subgraph_number(self.parent, self.loop),
                )
                self.run.notify(started, at_once=True)  # So that the worker knows whose code ran last.
            yield frame, with_writers(with_scratchpad(config, self.task), frame)
        except BaseException as raised:
            error = raised
        finally:
            current.reset(token)
        breakpoints.on_raised(frame, self.task, error)
        frame.end(error)
        if frame.latched:
            self.paused = True  # A retry after a time-out would only wait again.
            self.parent.latch()
        if began is not None:
            self._report_end(frame, error, max(0, round((self._clock() - began) * 1000)))
        if frame.latched and not isinstance(error, asyncio.CancelledError):
            # Only a client reads the questions from the stream and the checkpoint.
            raise GraphInterrupt(tuple(frame.asked) if self.run.stream else ())
        if error is None and not self.hidden:
            breakpoints.guard(frame, self.task, "after", self.loop.interrupt_after)
        if (
            error is None
            and isinstance(self.loop.checkpointer, Checkpointer)
            and self.loop.durability != "exit"
        ):
            self.run.waits.expect_writes(self.task.id)
        frame.latched = True  # Whatever it left running may make no more calls.
        if isinstance(error, SystemExit | KeyboardInterrupt):
            raise RuntimeError(f"The node raised {error!r}.") from error  # These would stop the shared loop.
        if error is not None:
            self._spent_keys |= frame.failed.kept_causes_of(error)
            self._taken_before |= frame.taken | frame.taken_before
            raise error

    def _clock(self) -> float:
        return time.monotonic() - self.run.waits.parked_seconds

    def _count_step(self, frame: Frame) -> None:
        run = self.run
        if run.original and (differs := run.original.visit(self.place, frame.path)):
            frame.unwind(differs)
        run.supersteps.add(self.superstep)

    def _forget_failed_attempt(self) -> None:
        """Let a retry get fresh answers, unless the failed attempt performed an action or asked a question."""
        rows = self.run.recorded.get(self.place, {}).values()
        if rows and not any(row.has_effect or row.kind == CallKind.QUESTION for row in rows):
            if self.run.stream:
                self.run.stream.withdraw_calls([row.key for row in rows])
            del self.run.recorded[self.place]
            self.run.notify(messages.AttemptForgotten(self.place))

    def _report_end(self, frame: Frame, error: BaseException | None, duration_ms: int) -> None:
        facts = (self.name, [*frame.path], self.place, duration_ms)
        if not frame.latched and (error is None or isinstance(error, ParentCommand)):
            writes = list(self.task.writes)
            branches = [key.removeprefix(BRANCH) for key, _ in writes if key.startswith(BRANCH)]
            sends = [value.node for _, value in writes if isinstance(value, Send)]
            changed = {
                key: json_size(value) for key, value in writes if not key.startswith((BRANCH, "__", JOIN))
            }
            self.run.notify(NodeEnded("finished", *facts, list(dict.fromkeys(branches + sends)), changed))
        elif frame.latched or isinstance(error, GraphBubbleUp | asyncio.CancelledError):
            self.run.notify(NodeEnded("paused", *facts))
        elif error is not None:
            self.run.notify(NodeEnded("failed", *facts, error=self.run.describe(error)))
