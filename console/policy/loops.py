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
    if calls[-1] in _cycle(calls[:-1]):
        return Loop.STOP
    return Loop.WARN if _cycle(calls) else Loop.NONE


def _cycle(calls: Sequence[str]) -> Sequence[str]:
    """The round that `calls` end with three of. Its order is free: calls made side by side have none."""
    for period in range(min(LONGEST_CYCLE, len(calls) // ROUNDS), 0, -1):
        tail = calls[-period * ROUNDS :]
        rounds = [sorted(tail[start : start + period]) for start in range(0, len(tail), period)]
        if rounds.count(rounds[0]) == ROUNDS:
            return rounds[0]
    return ()


def without_fan_out(calls: list[tuple[str, str, str]]) -> list[str]:
    """The digests of (digest, superstep, place). One call made by branches side by side counts once."""
    first: dict[tuple[str, str], str] = {}
    return [call for call, step, place in calls if not step or first.setdefault((call, step), place) == place]
