"""A runner's operating-system process: starting it, reading what it writes, measuring it and killing it."""

import logging
import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from django.conf import settings

from console.protocol.causes import Cause, because
from console.protocol.framing import protocol_version
from console.runner import start
from console.runner.privacy import hide_this_process

logger = logging.getLogger(__name__)

_PROTOCOL = protocol_version()
_MAX_LINE_BYTES = 20_000
_REAPER_SECONDS = (
    2  # Its parent, `runner.reaper`, kills it when the socket closes, unless that is frozen too.
)


class RunnerProcess:
    def __init__(self, python: Path, environment: dict[str, str], on_line: Callable[[str], None]) -> None:
        """Raises `OSError`. `on_line` is called in another thread."""
        hide_this_process()
        self.socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, a Ctrl-C does not reach it, and a kill reaches what it has started.
            self._popen = subprocess.Popen(
                [*settings.RUNNER_PREFIX, python, start.__file__, _PROTOCOL],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                cwd="/",
                start_new_session=True,
            )
        self.pid = self._popen.pid
        self._last_lines: deque[str] = deque(maxlen=20)
        self._reader = threading.Thread(target=self._read, args=[on_line], name="output", daemon=True)
        self._reader.start()

    @property
    def exited(self) -> bool:
        return self._popen.poll() is not None

    @property
    def last_output(self) -> str:
        return "\n".join(self._last_lines)

    def megabytes(self) -> float:
        """Return the resident memory of the process and all that it has started."""
        total = 0
        with suppress(psutil.Error):
            first = psutil.Process(self.pid)
            for process in (first, *first.children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_info().rss
        return total / 2**20

    def kill(self) -> Cause:
        """End it with all that it has started, and return how it ended. Close the socket first. This blocks."""
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(_REAPER_SECONDS)
        groups = self._groups()
        if settings.RUNNER_PREFIX and not self.exited:  # Only its own account may signal it.
            targets = " ".join(f"-{group}" for group in groups)
            command = [*settings.RUNNER_PREFIX, "sh", "-c", f"kill -s KILL -- {targets}"]
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env={"PATH": _path()},
                    cwd="/",
                    timeout=5,
                )
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
        try:
            code = self._popen.wait(5)
        except subprocess.TimeoutExpired:
            logger.error("The runner with process id %d could not be killed.", self.pid)
            return because("not_killed", pid=str(self.pid))
        self._reader.join(1)
        return (
            because("exited", status=code)
            if code >= 0
            else because("signalled", signal=str(signal.strsignal(-code)))
        )

    def _groups(self) -> list[int]:
        """Return its process group, and those that its programs have made, as LangChain's shell tool does."""
        groups = [self.pid]
        with suppress(psutil.Error):
            for program in () if self.exited else psutil.Process(self.pid).children(recursive=True):
                with suppress(OSError):
                    groups.append(os.getpgid(program.pid))
        return list(dict.fromkeys(groups))

    def _read(self, on_line: Callable[[str], None]) -> None:
        assert self._popen.stdout is not None
        with self._popen.stdout as pipe:
            while data := pipe.readline(_MAX_LINE_BYTES):
                if line := data.decode(errors="replace").rstrip():
                    self._last_lines.append(line)
                    on_line(line)


def _path() -> str:
    return os.environ.get("PATH", os.defpath)
