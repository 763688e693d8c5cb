"""All of a worker's runners: one inside it for the console's own graphs, and those of each project."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from console.projects.langgraph_json import Project
from console.protocol.causes import because
from console.protocol.messages import Answer, Inquiry
from console.protocol.phases import Phase
from console.protocol.records import GraphContents
from console.worker import built_in_graphs
from console.worker.loop import worker_loop
from console.worker.run import Run
from console.worker.runners.project_runner import Launch, NotStarted, ProjectRunner
from console.worker.runners.runner import PING_SECONDS, Runner
from console.worker.runners.supervisor import Supervisor

logger = logging.getLogger(__name__)

_FINISH_SECONDS = 10  # For a runner to wind up a run that is aborted, and hand in its partial result.


@dataclass(frozen=True)
class Snapshot:
    """The pool as of its last check, for other threads to read."""

    graphs: dict[str, GraphContents | str]
    descriptions: dict[str, str]
    projects: list[Project]  # As they were read for the code that is in service.
    unavailable: frozenset[str]  # The graphs that no runner would take at this moment.
    own_is_stuck: bool
    runners: list[dict[str, Any]]
    taken_at: float
    cpu_seconds: float  # Of this process and the runners.


class RunnerPool:
    """Use it on the worker's loop, except for `snapshot`."""

    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        self._supervisors: list[Supervisor] = []
        self._aborted_at: dict[Run, float] = {}
        self._own = Runner("console", trusted=True)
        self._take_snapshot()

    async def start(self, launches: list[Launch]) -> None:
        ours, theirs = socket.socketpair()
        threading.Thread(target=built_in_graphs.serve, args=[theirs], name="reader", daemon=True).start()
        await self._own.connect(ours)
        self._supervisors = [Supervisor(launch, self._announce) for launch in launches]
        await asyncio.gather(*(supervisor.start_shared() for supervisor in self._supervisors))
        self._take_snapshot()
        self._tasks = [*map(worker_loop().create_task, (self._own.receive(), self._supervise()))]

    async def reload(self, launches: dict[int, Launch], *, force: bool) -> dict[int, str]:
        """Load the code again, of the projects at these positions. Return what went wrong with each."""
        reloads = (self._supervisors[index].reload(launch, force=force) for index, launch in launches.items())
        return dict(zip(launches, await asyncio.gather(*reloads), strict=True))

    async def runner_for(self, run: Run) -> Runner | None:
        """Return None if the graph's runner has failed since the claim. Raises `NotStarted` for one of its own."""
        graph = run.version.graph
        supervisor = next((each for each in self._supervisors if graph in each.graphs), None)
        if supervisor is None:
            return self._own if built_in_graphs.includes(graph) else None
        runner = supervisor.available
        if run.task.runs_alone:
            with run.clock_stopped():
                runner = await supervisor.start(supervisor.launch, isolated=True)
            if isinstance(error := runner.graphs.get(graph), str):
                raise NotStarted(error)
        return runner if runner and runner.fingerprint_of(graph) and not runner.disconnected else None

    def has_graph(self, graph: str) -> bool:
        """Any thread may ask."""
        return graph in self.snapshot.graphs or built_in_graphs.includes(graph)

    async def ask(self, inquiry: Inquiry) -> Answer:
        supervisor = next((each for each in self._supervisors if inquiry.graph in each.graphs), None)
        if runner := supervisor.available if supervisor else self._own:
            return await runner.ask(inquiry)
        return Answer("The project's runner is being started again. Try again shortly.", 503)

    async def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.close()
        for runner in (runners := self._project_runners()):
            runner.kill(because("stopped_with_worker"), blames=False)
        await asyncio.gather(*(runner.ended for runner in runners))

    def _project_runners(self) -> list[ProjectRunner]:
        return [runner for supervisor in self._supervisors for runner in supervisor.runners]

    def _announce(self) -> None:
        self._take_snapshot()
        self._on_ready()

    async def _supervise(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            try:
                self._own.ping()
                for supervisor in self._supervisors:
                    supervisor.check()
                self._end_aborted_runs()
                self._take_snapshot()
            except Exception:
                logger.exception("The runners could not be checked")

    def _end_aborted_runs(self) -> None:
        """A cancel or a time limit must work even if the runner does not. Its later messages are refused."""
        now, since = time.monotonic(), self._aborted_at
        self._aborted_at = {}
        for runner in (self._own, *self._project_runners()):
            for session in runner.sessions.values():
                if session.run.phase >= Phase.ABORTED and not session.may_be_acting:
                    began = self._aborted_at[session.run] = since.get(session.run, now)
                    if runner.silent or now - began > _FINISH_SECONDS:
                        session.end(None)

    def _take_snapshot(self) -> None:
        graphs = {name: found for each in self._supervisors for name, found in each.graphs.items()}
        unavailable = {name for name, found in graphs.items() if isinstance(found, str)}
        unavailable.update(*(each.graphs for each in self._supervisors if not each.available))
        entries = (item for each in self._supervisors for item in each.launch.project.graphs.items())
        runners = [_describe(runner) for runner in self._project_runners() if not runner.disconnected]
        self.snapshot = Snapshot(
            graphs,
            {name: entry.description for name, entry in entries},
            [each.launch.project for each in self._supervisors],
            frozenset(unavailable),
            self._own.stuck,
            [_describe(self._own), *runners] if self._own.stuck else runners,
            time.monotonic(),
            time.process_time() + sum(runner.cpu_seconds for runner in self._project_runners()),
        )


def _describe(runner: Runner) -> dict[str, Any]:
    """Return an entry of `Worker.runners`."""
    state, pid = "serving", None
    if isinstance(runner, ProjectRunner):
        state, pid = (
            "isolated" if runner.isolated else "draining" if runner.retired else state,
            runner.pid,
        )
    suspect = runner.suspect() if runner.stuck else None
    return {
        "project": runner.name,
        "pid": pid,
        "state": "stuck" if runner.stuck else state,
        "tasks": len(runner.sessions),
        "held_by": suspect and str(suspect.run.task.pk),
    }
