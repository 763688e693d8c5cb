"""Keeps one project supplied with a runner that answers."""

import asyncio
import logging
import time
from collections.abc import Callable

from console.actions.tasks.crashes import Crash
from console.policy.lifecycle import REQUEUE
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


class Supervisor:
    """Use it on the worker's loop."""

    def __init__(self, launch: Launch, on_ready: Callable[[], None]) -> None:
        self.launch, self._on_ready = launch, on_ready
        self.runners: list[ProjectRunner] = []
        self.graphs: dict[str, GraphContents | str] = {}  # As the newest shared runner found them.
        self.closed = False
        self._starting: asyncio.Task[None] | None = None
        self._pause, self._not_before = 1.0, 0.0

    @property
    def available(self) -> ProjectRunner | None:
        return next((runner for runner in self._shared if not runner.stuck), None)

    @property
    def _shared(self) -> list[ProjectRunner]:
        return [runner for runner in self.runners if not (runner.retired or runner.killed)]

    async def start_shared(self) -> None:
        """Start a runner. If that fails, each graph gets the error, unless an older runner still serves it."""
        launch = self.launch
        try:
            runner = await self.start(launch)
        except NotStarted as error:
            self._not_before, self._pause = (
                time.monotonic() + self._pause,
                min(2 * self._pause, _LONGEST_PAUSE_SECONDS),
            )
            failed: dict[str, GraphContents | str] = dict.fromkeys(launch.project.graphs, str(error))
            if failed != self.graphs:
                logger.error("The project %s cannot run:\n%s", launch.project, error)
            self.graphs = self.graphs if self._shared else failed
            return
        if launch is self.launch and not self.closed:
            # It has read the files as they are now, so the others may have older code.
            self.adopt(runner, retire_others=runner.graphs != self.graphs)
        else:
            runner.kill("is not needed", blames=False)

    async def start(self, launch: Launch, *, isolated: bool = False) -> ProjectRunner:
        """Raises `NotStarted`."""
        runner = ProjectRunner(launch, isolated=isolated)
        await runner.start()
        if isolated:
            self.runners.append(runner)
        return runner

    def adopt(self, runner: ProjectRunner, *, retire_others: bool) -> None:
        """Send new tasks to this runner. Those that are retired finish the tasks that they have."""
        for other in self.runners if retire_others else ():
            other.retired = True
        for name, found in runner.graphs.items():
            if isinstance(found, str) and found != self.graphs.get(name):
                logger.warning("The graph “%s” did not load:\n%s", name, found)
        self.launch, self.graphs, self._pause = runner.launch, runner.graphs, 1.0
        self.runners.append(runner)
        self._on_ready()

    def close(self) -> None:
        self.closed = True
        for runner in self.runners:
            runner.retired = True

    def check(self) -> None:
        """Call it every `PING_SECONDS`."""
        self.runners = [runner for runner in self.runners if not runner.ended.done()]
        for runner in [runner for runner in self.runners if not runner.killed]:
            was_stuck = runner.stuck
            runner.ping()
            runner.enforce_limits()
            idle = runner.idle_pings * PING_SECONDS
            spare = self.available not in (None, runner)
            if (runner.retired and idle > _RETIRED_IDLE_SECONDS) or (spare and idle > _SPARE_IDLE_SECONDS):
                runner.kill("is not needed", blames=False)
            elif was_stuck and runner.stuck and self.available:
                _move_neighbours(runner)
        starting = self._starting and not self._starting.done()
        needed = not (self.available or starting or self.closed) and len(self._shared) < MAX_SHARED_RUNNERS
        if needed and time.monotonic() >= self._not_before:
            if self._shared:
                logger.warning("A runner of %s is stuck, so another is started.", self.launch.project)
            self._starting = worker_loop().create_task(self.start_shared())


def _move_neighbours(runner: ProjectRunner) -> None:
    """Requeue all but the task that seems to hold the runner. An action is first given time to finish."""
    suspect = runner.suspect()
    for session in runner.sessions.values():
        if session is suspect:
            continue
        session.run.advance(Phase.YIELDING if session.may_be_acting else Phase.ABORTED, REQUEUE)
        if runner.silent and not session.may_be_acting:
            # A silent runner cannot say which task holds it. Counting this makes a wrong guess harmless.
            session.end(Crash("stopped answering", suspected=False))
