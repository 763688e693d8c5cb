"""Splits traffic, and tests whether a canary is clearly worse (docs/explanation/canary-rollback.md).

Threads, or users, are assigned to the candidate at random, with a known probability. If the two versions are
alike, each one that goes wrong is therefore the candidate's with that same probability, whatever the traffic
or the providers do meanwhile. The likelihood ratio against that is a martingale, so by Ville's inequality the
probability that it ever reaches `MIN_RATIO` is at most 1 / `MIN_RATIO`, however often it is checked.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from console.protocol.values import digest

MIN_RATIO = 200
MIN_TASKS = 20  # On each side.
MIN_BAD_UNITS = 5  # Threads or users, on the candidate's side.
# How many times as often a worse candidate might go wrong. The likelihood ratio is the mean over these.
_RISK_RATIOS = (1.5, 2, 3, 5, 10, 30)
_Z = 1.96

Interval = tuple[float, float, float]  # An estimate, and its 95% bounds.


@dataclass(frozen=True)
class Count:
    """The counts of one side (candidate or baseline) for one metric."""

    tasks: int
    bad_tasks: int
    bad_units: int  # The threads or users that have a bad task.


def in_traffic_share(percent: int, *names: object) -> bool:
    return int(digest(*names), 16) % 100 < percent


def likelihood_ratio(candidate_bad: int, baseline_bad: int, percent: int) -> float:
    """Return how much likelier these counts are if the candidate is worse than if it is the same."""
    share, bad = percent / 100, candidate_bad + baseline_bad
    logs = (candidate_bad * math.log(t) - bad * math.log(share * t + 1 - share) for t in _RISK_RATIOS)
    return fmean(math.exp(min(log, 100)) for log in logs)


def clearly_worse(candidate: Count, baseline: Count, percent: int) -> bool:
    return (
        min(candidate.tasks, baseline.tasks) >= MIN_TASKS
        and candidate.bad_units >= MIN_BAD_UNITS
        and candidate.bad_tasks * baseline.tasks > baseline.bad_tasks * candidate.tasks
        and likelihood_ratio(candidate.bad_units, baseline.bad_units, percent) >= MIN_RATIO
    )


def proportion_interval(hits: int, count: int) -> Interval | None:
    """Return the Wilson score interval, which stays wide for a few tasks and at 0% or 100%."""
    if not count:
        return None
    middle, weight = hits + _Z**2 / 2, count + _Z**2
    spread = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return hits / count, max((middle - spread) / weight, 0), min((middle + spread) / weight, 1)


def mean_interval(values: Sequence[float]) -> Interval | None:
    if len(values) < 2:
        return None
    # Student's t, to the second order: within 3% from four values on.
    degrees = len(values) - 1
    t = _Z + 2.372 / degrees + 2.823 / degrees**2
    mean, spread = fmean(values), t * stdev(values) / math.sqrt(len(values))
    return mean, max(mean - spread, 0), mean + spread
