"""A project's runner from its start to its end, and when the worker kills it."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from console.actions.tasks.crashes import Crash
from console.policy.causes import in_english
from console.projects.environment import Environment
from console.projects.langgraph_json import Project
from console.protocol import messages
from console.protocol.causes import NO_CAUSE, Cause, because
from console.protocol.doubt import describe_error
from console.protocol.framing import ProtocolError
from console.protocol.phases import Phase
from console.protocol.values import mask_secrets
from console.worker.loop import worker_loop
from console.worker.runners.process import RunnerProcess
from console.worker.runners.runner import PING_SECONDS, Runner

logger = logging.getLogger(__name__)

_LOAD_SECONDS = 300
_MAX_SILENCE_SECONDS = 300  # However much time its actions have left.
_ISOLATED_SILENCE = 4  # In leases. One that runs a single task holds up no other.


@dataclass(frozen=True)
class Launch:
    """All that a project's runner is started from, but for the code."""

    project: Project
    environment: Environment


class NotStarted(Exception):
    """The message says why, in its last line."""


class ProjectRunner(Runner):
    def __init__(self, launch: Launch, *, isolated: bool = False) -> None:
        super().__init__(launch.project.folder.name, trusted=False)
        self.launch, self.isolated = launch, isolated
        self.retired = isolated  # It gets no new tasks, and is stopped when it has none left.
        self._cause, self._blames = NO_CAUSE, True  # Of its end.

    def __str__(self) -> str:
        return f"of {self.launch.project} (process {self.pid})"

    @property
    def pid(self) -> int:
        loaded = self.loaded.result() if self.loaded.done() else None
        return loaded.pid if loaded else self.process.pid

    async def start(self) -> messages.Loaded:
        project, environment = self.launch.project, self.launch.environment
        try:
            self.process = RunnerProcess(project.python, environment.inherited, self._log_line)
        except OSError as error:
            hint = (
                "Check AGENTOPS_RUNNER_PREFIX"
                if settings.RUNNER_PREFIX
                else "Run the command `install PROJECT`"
            )
            raise NotStarted(f"{error.filename} cannot be run: {error.strerror}. {hint}.") from error
        await self.connect(self.process.socket)
        self.ended = worker_loop().create_task(self._serve())
        paths = {name: graph.path for name, graph in project.graphs.items()}
        folders = [*map(str, project.folders)]
        self.send(
            messages.Load(folders, paths, environment.all, _log_levels(), project.storage, project.auth)
        )
        await asyncio.wait([self.loaded], timeout=_LOAD_SECONDS)
        if self.loaded.done() and (loaded := self.loaded.result()):
            if loaded.graphs.keys() == paths.keys():
                return loaded
            self.kill(because("wrong_graphs"))
        self.kill(because("slow_to_load", seconds=_LOAD_SECONDS))
        await self.ended
        said = self.process.last_output
        explained = said and self._cause == because("exited", status=1)
        raise NotStarted(
            mask_secrets(said if explained else f"{said}\nThe runner {in_english(self._cause)}.".strip())
        )

    def kill(self, cause: Cause, *, blames: bool = True) -> None:
        """With `blames`, it counts as a crash of the tasks that are on it."""
        if not self.disconnected:
            self._cause, self._blames = cause, blames
            self.disconnect()

    def stop(self) -> None:
        self.kill(because("not_needed"), blames=False)

    def enforce_limits(self) -> None:
        """Call it after each ping."""
        sessions, cap = self.sessions.values(), settings.RUNNER_MEMORY_MB
        silence = self.silent_pings * PING_SECONDS
        may_finish = silence < _MAX_SILENCE_SECONDS and any(
            each.actions.acting_within_time for each in sessions
        )
        max_silence = settings.LEASE_SECONDS * (_ISOLATED_SILENCE if self.isolated else 1)
        self.retired |= self.overdue
        if self.process.exited:  # Its reaper was killed, and something else holds the socket open.
            self.disconnect()
        elif cap and self.process.megabytes() > cap:
            self.kill(because("killed_for_memory", megabytes=f"{cap:g}"))
        elif self.stuck and self.idle_pings > 2:  # The task that has just ended may have been what held it.
            self.kill(because("killed_when_stuck"), blames=False)
        elif self.stuck and self.overdue and not may_finish:
            self.kill(because("killed_when_overdue"))
        elif self.silent and silence > max_silence and not may_finish:
            self.kill(because("killed_when_silent", seconds=round(silence)))

    async def _serve(self) -> None:
        try:
            await self.receive()
        except ProtocolError as error:
            self.kill(because("killed_for_protocol", error=str(error)))
        except Exception as error:
            logger.exception("A runner's message could not be handled")
            self.kill(because("killed_after_error", error=describe_error(error)))
        self.disconnect()
        # Its tasks go on only once it is gone, so that no action of theirs can still happen.
        how = await asyncio.to_thread(self.process.kill)
        if not self.process.exited:
            self._cause, self._blames = because("not_killed", pid=str(self.pid)), True
        self._cause = self._cause or how
        if not self.loaded.done():
            self.loaded.set_result(None)
        elif self._blames:
            tasks = ", ".join(str(session.run.task.pk) for session in self.sessions.values()) or "none"
            logger.warning("The runner %s %s. Its tasks: %s.", self, in_english(self._cause), tasks)
        self.end_inquiries(f"The project's runner {in_english(self._cause)}. Try again.")
        suspect = self.suspect()
        for session in self.sessions.values():
            session.run.advance(Phase.ABORTED)
            session.end(Crash(self._cause, suspected=session is suspect) if self._blames else None)

    def _log_line(self, text: str) -> None:
        """What a program writes past Python's `sys.stdout` can be put down to a task only if that runs alone."""
        if self.loaded.done():  # Until then it is kept, to explain a start that fails.
            tasks = [session.run.task.pk for session in list(self.sessions.values())[:2]]
            self.output.write(messages.Output(tasks[0] if len(tasks) == 1 else None, text))


def _log_levels() -> dict[str, str]:
    configured: Any = settings.LOGGING
    loggers = {"": configured["root"], **configured["loggers"]}
    return {name: options["level"] for name, options in loggers.items()}
