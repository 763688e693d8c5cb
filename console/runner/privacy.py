"""Keeps a process's environment and memory from the other processes of its account. It works only on Linux."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path

_PR_SET_DUMPABLE = 4
_ENV_START = 47  # In /proc/self/stat, counted from the field after the command's name. `env_end` follows.


@cache
def hide_this_process() -> None:
    if sys.platform != "linux":
        return
    start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()[_ENV_START:][:2])
    # /proc/PID/environ shows the block that the process started with, and root may read it whatever else is set.
    # Setting each variable again moves it out of that block.
    for name, value in os.environb.items():
        if name:
            os.putenv(name, value)
    if start:
        ctypes.memset(start, 0, end - start)
    prctl(_PR_SET_DUMPABLE, 0)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
