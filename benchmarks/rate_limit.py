"""Many tasks on two workers, against a model server that enforces its own rate limit.

Run it from the repository's root: python -m benchmarks.rate_limit
"""

import argparse
import sys
import tempfile
import threading
import time
from bisect import bisect_right
from collections import Counter

from tests.harness import GRAPHS, wait_for
from tests.harness.model import Failure, Reply, ScriptedModel
from tests.harness.stack import Stack

LEAST_USE = 0.85


class Limiter:
    """Counts over a sliding minute, and also refuses a burst that is over a second, or a request, ahead."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self.accepted: list[float] = []
        self.refused = 0
        self._room = self._bucket = 1 + max(per_minute / 60, 1)
        self._filled_at = time.monotonic()
        self._lock = threading.Lock()

    def answer(self, request: dict) -> Reply | Failure:
        with self._lock:
            now = time.monotonic()
            self._room = min(self._bucket, self._room + (now - self._filled_at) * self.per_minute / 60)
            self._filled_at = now
            this_minute = len(self.accepted) - bisect_right(self.accepted, now - 60)
            if self._room < 1 or this_minute >= self.per_minute:
                self.refused += 1
                return Failure(429, "rate_limit_exceeded", headers={"Retry-After": 1})
            self._room -= 1
            self.accepted.append(now)
        return Reply("Done.", delay=0.2)

    @property
    def use(self) -> float:
        """The share of the limit that was used, from the first request to the last."""
        minutes = (self.accepted[-1] - self.accepted[0]) / 60
        return (len(self.accepted) - 1) / minutes / self.per_minute


def run(stack: Stack, prompt: str, tasks: int, per_minute: int) -> Counter[str]:
    stack.query("UPDATE console_provider SET requests_per_minute = %s", [per_minute])
    for _ in range(tasks):
        stack.api().submit("agent", prompt)

    def statuses() -> Counter[str] | None:
        time.sleep(1)
        found = Counter(status for (status,) in stack.query("SELECT status FROM console_task"))
        return None if found["queued"] or found["running"] else found

    return wait_for(statuses, 60 + 3 * tasks * 60 / per_minute, "the tasks to end")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200, help="Each makes one model call.")
    parser.add_argument(
        "--per-minute", type=int, default=40, help="The limit, on the server and the console."
    )
    options = parser.parse_args()
    limiter = Limiter(options.per_minute)
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        env = {"AGENTOPS_GRAPHS": GRAPHS, **model.env}
        with Stack(folder, "production", env=env, workers=2) as stack:
            ended = run(stack, model.script(limiter.answer), options.tasks, options.per_minute)
            shares = stack.query("SELECT count(*) FROM console_call WHERE kind = 'model' GROUP BY worker")
            ((claims,),) = stack.query("SELECT sum(fence) FROM console_task")
    print(f"Tasks: {dict(ended)}, claimed {claims} times")
    print(f"Requests: {len(limiter.accepted)}, by worker {[count for (count,) in shares]}")
    print(f"Refused with 429: {limiter.refused}")
    print(f"Use of the limit of {options.per_minute} a minute: {limiter.use:.1%}")
    return int(ended["succeeded"] < options.tasks or limiter.refused > 0 or limiter.use < LEAST_USE)


if __name__ == "__main__":
    sys.exit(main())
