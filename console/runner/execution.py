"""Runs a graph until it ends or pauses, and tells the worker which it was."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError
from langgraph.pregel import Pregel

from ..protocol.causes import because, verbatim
from ..protocol.clients import INTERRUPT
from ..protocol.doubt import describe_error, exception_chain
from ..protocol.messages import Finished, GraphBuilt
from ..protocol.phases import Phase
from ..protocol.providers import Fault
from ..protocol.records import Problem, ProblemKind
from ..protocol.secrets import masking
from ..protocol.task_context import running_task
from ..protocol.values import digest, mask_secrets, to_masked_json
from .chat_models.functions import intercept
from .chat_models.gate import provider_failure
from .chat_models.replies import last_message, summary
from .effects import touches
from .frames import Frame, current
from .graph_input import graph_input
from .loading import discovery
from .loading.entries import Entry
from .loading.factories import Occasion
from .loops import Outcome, give_up_on_task, graph_loop, on_loop
from .origins import enter_run
from .run import CallRefused, Pause, Run
from .run_config import config_for, context_for
from .storage.checkpoints import Checkpointer
from .storage.store import store_for

logger = logging.getLogger(__name__)

# Takes a graph's name and a version's definition. It runs on the graph loop, and may raise `Pause`.
FindEntry = Callable[[str, dict[str, Any]], Awaitable[Entry | None]]
Result = Literal["succeeded", "paused", "waiting", "stopped"] | Problem


class Execution:
    def __init__(self, run: Run, find_entry: FindEntry) -> None:
        self.run, self._find_entry = run, find_entry
        self.output: Any = None
        self.state: Any = None  # Only if it has more than the output.

    async def to_its_end(self) -> None:
        """Runs on the gate loop."""
        with masking(self.run.start.settings.secrets):
            await self._to_its_end()

    async def _to_its_end(self) -> None:
        run = self.run
        running_task.set(run.about.task_id)
        enter_run(run)
        run.waits.report = lambda containers: replace(self._finished("waiting"), containers=containers)
        work = asyncio.wrap_future(on_loop(graph_loop())(copy_context(), self._run_graph).future)
        either: list[asyncio.Future[Any]] = [work, run.aborted]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        outcome = work.result() if work.done() else Outcome(error=Pause())
        work.cancel()
        if outcome.error is None and run.unwound:
            # The gates stay open, so that a sub-agent beside the paused call reaches its own pause.
            result: Result = "paused"
        else:
            result = self._result_of(outcome)
            run.abort()
        await run.drain()
        run.ended = True
        touches.send_unsent(run)
        if result != "succeeded":
            give_up_on_task(run.about.task_id)
        try:
            run.notify(self._finished(result), at_once=True)
        except Exception as error:
            cause = because("output_not_recorded") + verbatim(mask_secrets(describe_error(error)))
            run.notify(
                Finished(Problem(ProblemKind.ERROR, cause) if result == "succeeded" else result), at_once=True
            )

    async def _run_graph(self) -> Result:
        """Runs on the graph loop."""
        run = self.run
        entry = await self._find_entry(run.start.graph, run.start.definition)
        if entry is None or isinstance(entry.found, str):
            problem = verbatim(str(entry.found).splitlines()[-1]) if entry else because("check_graphs")
            return Problem(ProblemKind.AGENT_CHANGED, because("no_graph", problem=problem))
        run.serializer, run.looping_nodes = entry.serializer, entry.looping_nodes
        config = config_for(run.start, entry.context_schema)
        occasion = Occasion(config, store_for(run, None), partial(context_for, run.start, config))
        async with entry.graph(occasion) as graph:
            run.holds_resources = entry.holds_resources
            run.code = digest(entry.code, list(graph.nodes))[:12]  # A factory may build another graph.
            run.find_tool = partial(discovery.find_tool, graph, entry.user_code)
            run.find_functions = partial(discovery.find_functions, graph, entry.user_code)
            for name in run.classed_functions:
                intercept(run, name)
            if not run.start.nodes:
                run.notify(GraphBuilt(list(graph.nodes)))
            return await self._stream(graph, config_for(run.start, graph.context_schema))

    async def _stream(self, graph: Pregel, config: RunnableConfig) -> Result:
        run = self.run
        start, isolated = run.start, {} if run.about.live else {"cache": None}
        checkpointer = Checkpointer(
            run,
            str(run.about.threads[0]),
            whole=start.whole_checkpoints,
            is_new=start.first_of_thread and start.first_run and not start.checkpoint,
            on_writes=run.waits.writes_sent,
        )
        graph = graph.copy({"checkpointer": checkpointer, "store": store_for(run, graph.store), **isolated})
        current.set(Frame(run))
        at_breakpoint = False
        input, config = await graph_input(run, graph, checkpointer, config)
        options: Any = {
            "context": context_for(run.start, config, graph.context_schema),
            "durability": "async",
        }
        parts: AsyncIterator[Any] = (
            run.stream.follow(graph, input, config, **options)
            if run.stream
            else graph.astream(
                input, config, stream_mode=["values", "updates"], output_keys=graph.output_channels, **options
            )
        )
        async for mode, data in parts:
            if mode == "values":
                self._keep_values(graph, data)
            elif mode == "updates" and isinstance(data, dict) and INTERRUPT in data:
                at_breakpoint = True
        if not at_breakpoint:
            return (run.original and run.original.unvisited()) or "succeeded"
        if not checkpointer.written:
            return Problem(ProblemKind.ERROR, because("breakpoint_without_checkpoints"))
        return "stopped"  # The next run reaches the node, whose own guard asks.

    def _keep_values(self, graph: Pregel, values: Any) -> None:
        if isinstance(values, dict) and INTERRUPT in values:
            return
        self.output, self.state, keys = values, None, graph.output_channels
        if not (self.run.stream and isinstance(values, dict)) or isinstance(graph.stream_channels_asis, str):
            return
        if isinstance(keys, str):
            self.output, self.state = values.get(keys), values
        elif values.keys() - set(keys):
            self.output, self.state = {key: values[key] for key in keys if key in values}, values

    def _result_of(self, outcome: Outcome) -> Result:
        error = outcome.error
        if error is None:
            return outcome.value
        timed_out = "Timeout" in type(error).__name__
        if (
            isinstance(error, Pause)
            or self.run.phase >= Phase.ABORTED
            or (timed_out and self.run.waits.timed_out)
        ):
            return "stopped"
        if provider := next(filter(None, map(provider_failure, exception_chain(error))), None):
            kind = ProblemKind.TIMEOUT if provider.fault == Fault.TIMEOUT else ProblemKind.PROVIDER_ERROR
            return Problem(kind, replace(provider, detail=mask_secrets(provider.detail)).cause)
        if refusal := next((each for each in exception_chain(error) if isinstance(each, CallRefused)), None):
            return Problem(ProblemKind.REJECTED, verbatim(mask_secrets(str(refusal))))
        if isinstance(error, GraphRecursionError):
            return Problem(ProblemKind.STEP_LIMIT, because("recursion_limit"))
        logger.warning("Task %s failed", self.run.about.task_id, exc_info=error)
        return Problem(
            ProblemKind.TIMEOUT if timed_out else ProblemKind.ERROR, verbatim(self.run.describe(error))
        )

    def _finished(self, result: Result) -> Finished:
        run, last = self.run, last_message(self.output)
        return Finished(
            result,
            to_masked_json(self.output),
            summary(last) if last else None,
            run.last_reply and summary(run.last_reply),
            stopped_after_answer=run.answered and run.unwound,
            state=to_masked_json(self.state),
        )
