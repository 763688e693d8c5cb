"""Child processes that keep a log and never outlive the test run."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from tests.harness import wait_for

# Those whose logs go into the report of a failing test.
watched = []


@cache
def _reaper():
    return subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("reaper.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def clean_env(**overrides):
    """This process's environment without what configures the product. An override of None unsets."""
    ours = ("AGENTOPS_", "OPENAI_", "DJANGO_", "LANGCHAIN_", "LANGSMITH_", "PYTEST_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    merged = inherited | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": None} | overrides
    return {name: str(value) for name, value in merged.items() if value is not None}


def is_gone(pid):
    """An orphan that has ended stays a zombie if the first process of a container reaps none."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until_gone(pids):
    """Takes processes that the test has had started, and kills those that fail to end."""
    __tracebackhide__ = True
    try:
        # Sooner than a worker would stop an idle runner anyway.
        wait_for(lambda: all(map(is_gone, pids)), 30, f"the processes {pids} to end")
    except AssertionError as error:
        for pid in [pid for pid in pids if not is_gone(pid)]:
            error.add_note(f"{pid} still ran.")
            os.kill(pid, signal.SIGKILL)
        raise


class Process:
    def __init__(self, command, log_path, *, ready=None, **popen):
        self.command = [str(part) for part in command]
        self.log_path = Path(log_path)
        self.name = self.log_path.stem
        self._ready = ready
        self._options = popen
        self._child = None
        self._reaped = True
        self._reported = 0

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def children(self):
        """By process id. With their descendants, so a worker's include its runners."""
        return {child.pid: child for child in psutil.Process(self.pid).children(recursive=True)}

    def start(self, wait=True):
        assert not self.running, f"{self.name} is already running"
        self.kill()
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )
        self._reaped = False
        _reaper().stdin.write(b"+%d\n" % self.pid)
        if self not in watched:
            watched.append(self)
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        def ready():
            assert self.running, f"{self.name} exited with {self._child.returncode}:\n{self.log()[-6000:]}"
            return self._ready is None or self._ready(self)

        wait_for(ready, what=f"{self.name} to start")

    def signal(self, number):
        self._child.send_signal(number)

    def terminate(self):
        """Ask it to stop. `wait` gives the exit code."""
        self.signal(signal.SIGTERM)

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=60):
        return self._child.wait(timeout)

    def kill(self):
        """End it and its children at once, as a power cut would."""
        if self._reaped:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
        self._reaped = True
        _reaper().stdin.write(b"-%d\n" % self.pid)

    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def unreported_log(self):
        return self.log()[self._reported :]

    def mark_reported(self):
        self._reported = len(self.log())

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *error):
        self.kill()
