"""Summarises an evaluation's results."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from console.models import Attempt, Evaluation
from console.releases.rules import grading


@dataclass(frozen=True)
class Pair:
    """One case, on both versions."""

    candidate: Attempt
    baseline: Attempt | None

    @property
    def flip(self) -> str | None:
        """Return `broke`, `fixed` or None. A case that fails on both sides can still flip in one rate."""
        if self.baseline is None or None in (self.baseline.passed, self.candidate.passed):
            return None
        changed = [new for rate, new in self.candidate.marks.items() if new != self.baseline.marks[rate]]
        return None if not changed else "fixed" if all(changed) else "broke"


def pairs(run: Evaluation) -> list[Pair]:
    attempts = list(run.attempts.defer("checks"))
    baselines = {each.number: each for each in attempts if not each.is_candidate}
    return [Pair(each, baselines.get(each.number)) for each in attempts if each.is_candidate]


def summarize(run: Evaluation) -> tuple[dict[str, Any], list[str]]:
    """Return each side's figures, and the reasons that block promotion."""
    cases = pairs(run)
    figures = {"candidate": _summarize_side([pair.candidate for pair in cases])}
    if run.baseline_id is None:
        return figures, []
    figures["baseline"] = _summarize_side([pair.baseline for pair in cases if pair.baseline])
    faults = [
        why
        for _, why in grading.find_regressions(figures["candidate"]["rates"], figures["baseline"]["rates"])
    ]
    # Where both sides fail, no rate drops. That is no evidence for the candidate.
    unanswered = sum(
        pair.candidate.unanswered and bool(pair.baseline and pair.baseline.unanswered) for pair in cases
    )
    if 100 * unanswered > grading.MAX_DROP_POINTS * len(cases):
        faults.append(
            f"In {unanswered} of {len(cases)} cases a provider, a worker or the judge failed both versions."
        )
    elif not faults and not any(pair.candidate.passed for pair in cases):
        faults.append("It passed no case.")
    return figures, faults


def _summarize_side(attempts: list[Attempt]) -> dict[str, Any]:
    counted = Counter(rate for each in attempts for rate in each.marks)
    passed = Counter(rate for each in attempts for rate, good in each.marks.items() if good)
    costs = [each.cost for each in attempts if each.cost is not None]
    seconds = sorted(each.seconds for each in attempts)
    return {
        "rates": {rate: [passed[rate], count] for rate, count in counted.items()},
        "cost": fmean(costs) if len(costs) == len(attempts) else None,
        "tokens": fmean(each.tokens for each in attempts),
        "seconds": median(seconds),
        "seconds_p95": seconds[-(len(seconds) // 20) - 1],
    }
