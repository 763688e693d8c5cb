"""Real servers, real processes and a scripted model, for the tests."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GRAPHS = ROOT / "tests" / "graphs" / "langgraph.json"
ROLES = ("viewer", "requester", "operator", "admin")
PASSWORD = "a-password-for-tests"


def wait_for(condition, timeout=30, what=""):
    """Poll until `condition()` is truthy, and return its value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or 'a condition'}; last value: {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(*names, install, folders=()):
    """The path of the first of `names` that is installed. With none, the test is skipped, or fails in CI."""
    __tracebackhide__ = True
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
    stop(f"{names[0]} is not installed. On Debian: apt-get install {install}")
