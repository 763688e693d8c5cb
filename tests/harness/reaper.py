"""Ends the test run's process groups when the run ends, even by SIGKILL: its pipe closes either way."""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
