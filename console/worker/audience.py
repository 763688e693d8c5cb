"""Which runs stream their replies to pages. A streamed reply costs several times the CPU of a whole one."""

import time
from collections import defaultdict, deque
from collections.abc import Collection

from console.actions import wakeups
from console.worker.run import Run

BUSY_RUNS = 8
# An agent that has started so many tasks within this time, and none that anyone followed, does batch work.
_BATCH_TASKS, _BATCH_SECONDS = 20, 60


class Audience:
    """A follower comes a moment after its task has started, so a run counts as watched unless that is unlikely."""

    def __init__(self) -> None:
        self._followed: set[str] | None = set()  # The ids of tasks; None while Redis does not answer.
        # By agent, when its latest tasks started.
        self._unfollowed = defaultdict[int, deque[float]](lambda: deque(maxlen=_BATCH_TASKS))

    def admit(self, run: Run, others: int) -> None:
        run.watched = self._may_be_watched(run, others + 1)
        if not run.task.has_history:
            self._unfollowed[run.task.agent_id].append(time.monotonic())

    def review(self, runs: Collection[Run]) -> None:
        self._followed = wakeups.followed_tasks()
        for run in runs:
            if str(run.task.pk) in (self._followed or ()):
                self._unfollowed.pop(run.task.agent_id, None)
        for run in runs:
            run.set_watched(self._may_be_watched(run, len(runs)))

    def _may_be_watched(self, run: Run, runs: int) -> bool:
        if self._followed is None or str(run.task.pk) in self._followed:
            return True
        starts = self._unfollowed.get(run.task.agent_id) or deque()
        is_batch = len(starts) == _BATCH_TASKS and time.monotonic() - starts[0] < _BATCH_SECONDS
        return runs <= BUSY_RUNS and not is_batch
