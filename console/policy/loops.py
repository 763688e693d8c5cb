"""Tells a task that goes round in circles."""

from collections.abc import Sequence
from enum import Enum, auto

LONGEST_CYCLE = 4
ROUNDS = 3
MEMORY = LONGEST_CYCLE * ROUNDS + 1


class Loop(Enum):
    NONE = auto()
    WARN = auto()
    STOP = auto()


def judge(calls: Sequence[str]) -> Loop:
    """Judge the last of `calls`, which are digests. The third round of a cycle warns; a fourth stops."""

    def repeats(period: int, length: int) -> bool:
        tail = calls[-length:]
        return len(tail) == length and tail[period:] == tail[:-period]

    periods = range(1, LONGEST_CYCLE + 1)
    if any(repeats(period, period * ROUNDS + 1) for period in periods):
        return Loop.STOP
    if any(repeats(period, period * ROUNDS) for period in periods):
        return Loop.WARN
    return Loop.NONE
