"""Real servers, real processes and a scripted model, for the tests."""

import os
import random
import shutil
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GRAPHS = ROOT / "tests" / "graphs" / "langgraph.json"
ROLES = ("viewer", "requester", "operator", "admin")
PASSWORD = "a-password-for-tests"
# It only ends a wait that would never end. After a crash a task waits for two runners to load, one after the other,
# and beside the chaos run each can take 20 s.
WAIT_SECONDS = 120

_port_claims = []


def wait_for(condition, timeout=WAIT_SECONDS, what=""):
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
    """A port that stays free until its server starts, and between that server's restarts.

    Outgoing connections take their ports from a higher range. Test processes keep each other off a TCP port by
    holding the UDP port of the same number.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError), ExitStack() as undo, socket.socket() as probe:
            undo.enter_context(claim := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            undo.pop_all()
            _port_claims.append(claim)
            return port
    raise AssertionError("No port is free.")


def program(*names, install, folders=()):
    """The path of the first of `names` that is installed. With none, the test is skipped, or fails in CI."""
    __tracebackhide__ = True
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
    stop(f"{names[0]} is not installed. On Debian: apt-get install {install}")
