"""Runs a claimed task until it ends or pauses, then releases its lease."""

import asyncio
import inspect
import logging
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError
from langgraph.pregel import Pregel
from langgraph.pregel.main import _coerce_context

from console.actions.tasks.leases import release
from console.actions.tasks.transactions import record_event
from console.db.errors import UNREACHABLE
from console.logs import running_task
from console.memory import gate_rules
from console.models import Task
from console.policy.doubt import describe_error, exception_chain
from console.policy.lifecycle import ENDED, REQUEUE, WAIT, Reason, Status, Stop, failure
from console.policy.retries import Fault
from console.policy.values import digest
from console.runtime.commits import LeaseLost, commits
from console.runtime.endings import ending
from console.runtime.frames import Frame, current
from console.runtime.loading import discovery
from console.runtime.loading.versions import entry_for, loaded_entry_for
from console.runtime.loops import Outcome, graph_loop, on_loop
from console.runtime.model_gate import provider_failure
from console.runtime.run import Pause, Run
from console.runtime.storage.checkpoints import Checkpoints
from console.runtime.storage.history import with_history
from console.runtime.storage.starting_checkpoint import first_input
from console.runtime.storage.store import DiscardWritesStore, Store
from console.tools.context import TASK_CONTEXT

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.output: Any = None  # The newest, so that a task that stops keeps its partial result.

    async def advance(self) -> None:
        """Runs on the gate loop."""
        run = self.run
        work = asyncio.wrap_future(on_loop(graph_loop())(Context(), self._run_graph))
        either: list[asyncio.Future[Any]] = [work, run.aborted]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        outcome = work.result() if work.done() else Outcome(error=Pause())
        work.cancel()
        if outcome.error is not None or not run.paused:
            stop = self._stop_after(outcome)
            run.abort(stop)
            await run.drain()
        else:
            # The gates stay open, so that a sub-agent beside the paused call reaches its own pause.
            await run.drain()
            stop = run.stop or WAIT
            run.halt(REQUEUE)
        await self._release(stop)

    async def _run_graph(self) -> Stop:
        """Runs on the graph loop."""
        run, task = self.run, self.run.task
        running_task.set(task.pk)
        if task.has_history:
            await run.read(run.load)
        else:
            run.load()
        try:
            version = run.version
            entry = loaded_entry_for(version) or await asyncio.to_thread(entry_for, version)
        except UNREACHABLE:
            return REQUEUE
        if entry is None or isinstance(entry.found, str):
            cause = (
                entry.found.splitlines()[-1]
                if entry and isinstance(entry.found, str)
                else "check AGENTOPS_GRAPHS"
            )
            return failure(
                Reason.AGENT_CHANGED, f"The worker has no working graph for “{task.agent}”: {cause}"
            )
        run.serializer, run.looping_nodes = entry.serializer, entry.looping_nodes
        config: RunnableConfig = {
            "configurable": {**self._settings, "thread_id": str(task.thread_id), TASK_CONTEXT: run.about}
        }
        async with entry.graph(config) as graph:
            run.code = digest(entry.code, list(graph.nodes))[:12]  # A factory may build another graph.
            run.find_tool = partial(discovery.find_tool, graph, entry.user_code)
            if not task.nodes:
                run.enqueue(lambda stored: setattr(stored, "nodes", list(graph.nodes)))
            return await self._stream(graph, config)

    @property
    def _settings(self) -> dict[str, Any]:
        """The configuration that the version gives its graph."""
        return self.run.version.definition if self.run.version.graph else {}

    async def _stream(self, graph: Pregel, config: RunnableConfig) -> Stop:
        run = self.run
        checkpoints, store = Checkpoints(run), graph.store or Store(run)
        isolated = {} if run.task.live else {"store": DiscardWritesStore(store), "cache": None}
        graph = graph.copy({"checkpointer": checkpoints, "store": store, **isolated})
        current.set(Frame(run))
        graph_input = await self._input(graph, config)
        at_breakpoint = False
        async for mode, data in graph.astream(
            graph_input,
            config,
            context=_context(graph, self._settings),
            stream_mode=["values", "updates"],
            output_keys=graph.output_channels,
            durability="async",
        ):
            if mode == "values":
                self.output = data
            elif isinstance(data, dict) and "__interrupt__" in data:
                at_breakpoint = True
        if not at_breakpoint:
            return (run.original and run.original.unvisited()) or Stop(Status.SUCCEEDED)
        if not checkpoints.written:
            return failure(
                Reason.ERROR, "A subgraph without checkpoints has a breakpoint, so it can never go on."
            )
        return REQUEUE  # The next run reaches the node, whose own guard asks.

    async def _input(self, graph: Pregel, config: RunnableConfig) -> Any:
        """Return the graph's input: None, which resumes, if the thread's newest checkpoint is this task's."""
        task = self.run.task
        if task.number == 1 and task.fence == 1 and not task.checkpoint:
            return task.input
        assert isinstance(graph.checkpointer, Checkpoints)
        saved = await graph.checkpointer.aget_tuple(config)
        last_run: Any = saved.metadata.get("task") if saved else None
        if last_run == str(task.pk):
            graph.checkpointer.newest = saved
            return None
        if task.checkpoint:
            return await first_input(self.run, graph, config, saved)
        if task.number == 1:
            return task.input
        messages = None
        if saved and "messages" in graph.channels:
            # As of the checkpoint itself: new input discards the writes of a step that did not finish.
            messages = (await graph.aget_state(saved.config)).values.get("messages")
        return await self.run.read(lambda: with_history(task, messages, last_run, self.run.serializer))

    def _stop_after(self, outcome: Outcome) -> Stop:
        error = outcome.error
        if error is None:
            return outcome.value
        if isinstance(error, Pause) or self.run.aborted.done():
            return self.run.stop or REQUEUE
        if provider := next(filter(None, map(provider_failure, exception_chain(error))), None):
            return failure(
                Reason.TIMEOUT if provider.fault == Fault.TIMEOUT else Reason.PROVIDER_ERROR, str(provider)
            )
        if isinstance(error, GraphRecursionError):
            return failure(Reason.STEP_LIMIT, "The graph reached its own recursion limit.")
        logger.warning("Task %s failed", self.run.task.pk, exc_info=error)
        return failure(
            Reason.TIMEOUT if "Timeout" in type(error).__name__ else Reason.ERROR, describe_error(error)
        )

    async def _release(self, stop: Stop) -> None:
        run = self.run
        # A stop without a reason is a crash or a drain, after which the task goes on at once.
        gives_up = run.answered and run.paused and bool(stop.reason or stop.delay)
        stop, cause = (gate_rules.SUCCEED_WITH_ANSWER, stop) if gives_up else (stop, None)
        ends = stop.status in ENDED or (stop.status == Status.MANUAL and not run.task.live)

        def finish(task: Task) -> None:
            if not ends or task.ended:
                return release(task, stop)
            noted = list(task.calls.with_notes()) if run.has_model_notes else []
            end = ending(stop, self.output, run.last_reply, noted)
            task.output, task.answer = end.output, end.answer
            succeeded = end.stop.status == Status.SUCCEEDED
            if cause:
                gate_rules.record_not_saved(task, cause)
            if run.original and succeeded and end.answer != run.original.task.answer:
                record_event(task, "replay.differs", detail="The path is the same, but the answer differs.")
            release(task, end.stop, **({"answer": end.answer} if succeeded else {}))

        with suppress(Pause):
            await run.write(finish)
            run.lost = True
            return
        run.lost = True
        if not run.lease_abandoned:
            with suppress(LeaseLost, *UNREACHABLE):
                await commits().commit(run.lease, lambda task: release(task, run.stop or REQUEUE))


def _context(graph: Pregel, settings: dict[str, Any]) -> Any:
    """Build the context from the settings and its defaults, as LangGraph's server does. None if they do not suffice."""
    if graph.context_schema is None:
        return None
    fields = {name for cls in graph.context_schema.__mro__ for name in inspect.get_annotations(cls)}
    given = {name: value for name, value in settings.items() if name in fields}
    try:
        return _coerce_context(graph.context_schema, given)
    except (TypeError, ValueError):
        if given:
            raise
        return None
