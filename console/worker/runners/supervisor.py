"""Keeps one project supplied with a runner that answers."""

import asyncio
import logging
import time
from collections.abc import Callable

from console.actions.tasks.crashes import Crash
from console.policy.lifecycle import REQUEUE
from console.protocol.causes import because
from console.protocol.phases import Phase
from console.protocol.records import GraphContents
from console.worker.loop import worker_loop
from console.worker.runners.project_runner import Launch, NotStarted, ProjectRunner
from console.worker.runners.runner import PING_SECONDS

logger = logging.getLogger(__name__)

MAX_SHARED_RUNNERS = 8  # Of one project. There is more than one only while others are stuck.
_RETIRED_IDLE_SECONDS = 2  # For its libraries to send their last traces.
_SPARE_IDLE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 60  # Between starts that fail.


class _Backoff:
    def __init__(self) -> None:
        self._pause, self._until = 1.0, 0.0

    @property
    def over(self) -> bool:
        return time.monotonic() >= self._until

    def begin(self) -> None:
        """Each pause is twice as long as the last, unless that was long ago."""
        now = time.monotonic()
        recent = now - self._until < _LONGEST_PAUSE_SECONDS
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS) if recent else 1
        self._until = now + self._pause


class Supervisor:
    """Use it on the worker's loop."""

    def __init__(self, launch: Launch, on_ready: Callable[[], None]) -> None:
        self.launch, self._on_ready = launch, on_ready
        self.runners: list[ProjectRunner] = []
        self.graphs: dict[str, GraphContents | str] = {}  # As the newest shared runner found them.
        self.closed = False
        self._have_worked: set[str] = set()
        self._starting: asyncio.Task[None] | None = None
        self._restarts, self._repairs = _Backoff(), _Backoff()

    @property
    def available(self) -> ProjectRunner | None:
        return next((runner for runner in self._shared if not runner.stuck), None)

    @property
    def _shared(self) -> list[ProjectRunner]:
        return [runner for runner in self.runners if not (runner.retired or runner.disconnected)]

    def _lost(self, graphs: dict[str, GraphContents | str]) -> set[str]:
        """Return those that fail to load, and have worked before. The cause may pass, so they are tried again."""
        return {name for name in self._have_worked if isinstance(graphs.get(name), str)}

    async def start_shared(self) -> None:
        """Start a runner. If that fails, each graph gets the error, unless an older runner still serves it."""
        launch = self.launch
        try:
            runner = await self.start(launch)
        except NotStarted as error:
            self._restarts.begin()
            self._repairs.begin()
            failed: dict[str, GraphContents | str] = dict.fromkeys(launch.project.graphs, str(error))
            if failed != self.graphs:
                logger.error("The project %s cannot run:\n%s", launch.project, error)
            self.graphs = self.graphs if self._shared else failed
            return
        lost, lost_before = self._lost(runner.graphs), self._lost(self.graphs)
        if lost:
            self._repairs.begin()
        helps = not self._shared or lost < lost_before or (lost == lost_before and not self.available)
        if helps and launch is self.launch and not self.closed:
            # It has read the files as they are now, so the others may have older code.
            return self.adopt(runner, retire_others=runner.graphs != self.graphs)
        runner.stop()
        if lost - lost_before:
            self._restarts.begin()
        for name in lost - lost_before:
            logger.warning(
                "A new runner is not used, since “%s” did not load:\n%s", name, runner.graphs[name]
            )

    async def reload(self, launch: Launch, *, force: bool) -> str:
        """Code that breaks a graph which works is not taken into service, unless by `force`. Return why not."""
        try:
            runner = await self.start(launch)
            for name, found in runner.graphs.items():
                if isinstance(found, str) and isinstance(self.graphs.get(name), GraphContents) and not force:
                    runner.stop()
                    return f"{launch.project} keeps its old code, because the graph “{name}” did not load:\n{found}"
        except NotStarted as error:
            if force:
                self.launch = launch
                self._retire_all()
            outcome = "cannot run" if force else "keeps its old code"
            return f"{launch.project} {outcome}, because the new code did not start:\n{error}"
        self.adopt(runner, retire_others=True)
        return ""

    async def start(self, launch: Launch, *, isolated: bool = False) -> ProjectRunner:
        """Raises `NotStarted`."""
        runner = ProjectRunner(launch, isolated=isolated)
        await runner.start()
        if isolated:
            self.runners.append(runner)
        return runner

    def adopt(self, runner: ProjectRunner, *, retire_others: bool) -> None:
        """Send new tasks to this runner. Those that are retired finish the tasks that they have."""
        if retire_others:
            self._retire_all()
        for name, found in runner.graphs.items():
            if isinstance(found, str) and found != self.graphs.get(name):
                logger.warning("The graph “%s” did not load:\n%s", name, found)
        self.launch, self.graphs = runner.launch, runner.graphs
        self._have_worked.update(filter(runner.fingerprint_of, runner.graphs))
        self.runners.append(runner)
        self._on_ready()

    def close(self) -> None:
        self.closed = True
        self._retire_all()

    def _retire_all(self) -> None:
        for runner in self.runners:
            runner.retired = True

    def check(self) -> None:
        """Call it every `PING_SECONDS`."""
        for runner in [runner for runner in self.runners if runner.ended.done()]:
            self.runners.remove(runner)
            if not (runner.has_run_a_task or runner.retired):
                # No task is to blame, so the next may fail too.
                self._restarts.begin()
        for runner in [runner for runner in self.runners if not runner.disconnected]:
            was_stuck = runner.stuck
            runner.ping()
            runner.enforce_limits()
            idle = runner.idle_pings * PING_SECONDS
            spare = self.available not in (None, runner) and not runner.parked
            if (runner.retired and idle > _RETIRED_IDLE_SECONDS) or (spare and idle > _SPARE_IDLE_SECONDS):
                runner.retired = True
                runner.stop()
            elif was_stuck and runner.stuck and self.available:
                _move_neighbours(runner)
        if (
            self.closed
            or len(self._shared) >= MAX_SHARED_RUNNERS
            or (self._starting and not self._starting.done())
        ):
            return
        if (self._repairs.over and self._lost(self.graphs)) if self.available else self._restarts.over:
            if self._shared and not self.available:
                logger.warning("The runner %s is stuck, so another is started.", self._shared[-1])
            self._starting = worker_loop().create_task(self.start_shared())


def _move_neighbours(runner: ProjectRunner) -> None:
    """Requeue all but the task that seems to hold the runner. An action is first given time to finish."""
    suspect = runner.suspect()
    for session in runner.sessions.values():
        if session is suspect:
            session.report_stuck()
            continue
        session.run.advance(Phase.YIELDING if session.may_be_acting else Phase.ABORTED, REQUEUE)
        if runner.silent and not session.may_be_acting:
            # A silent runner cannot say which task holds it. Counting this makes a wrong guess harmless.
            session.end(Crash(because("stopped_answering"), suspected=False))
