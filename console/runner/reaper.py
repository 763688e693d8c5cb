"""The parent of a runner. When the runner or its worker is gone, it kills every program that graphs have started.

Nobody would record what such a program does, and its action may be approved again. A runner cannot see to this
itself, since it may have crashed or be stuck, and its worker may lack the right to signal it.
"""

import os
import select
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .privacy import prctl

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SOCKET = 0


def fork_runner() -> None:
    """Return in a new child process. This one stays behind, and ends as the child does."""
    prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Orphans become its children, whichever group or session they are in.
    if runner := os.fork():
        _supervise(runner)
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _supervise(runner: int) -> NoReturn:
    worker_left = threading.Event()

    def kill_when_worker_leaves() -> None:
        hang_up = select.poll()
        hang_up.register(_SOCKET, select.POLLHUP)
        hang_up.poll()
        worker_left.set()
        _kill(runner)

    threading.Thread(target=kill_when_worker_leaves, daemon=True).start()
    while (ended := os.wait())[0] != runner:
        pass
    while killed := [pid for pid in _children() if _kill(pid)]:  # One generation at a time.
        for pid in killed:
            os.waitpid(pid, 0)
    if worker_left.is_set():  # On systems other than Linux, this is all that reaches the programs.
        os.killpg(0, signal.SIGKILL)
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, IndexError):
            if int(Path(f"/proc/{name}/stat").read_bytes().rpartition(b") ")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True
