"""The runs that this worker keeps alive in its runners while their tasks wait for people."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from console import db
from console.actions.tasks import kept_runs
from console.models import Task
from console.policy.lifecycle import Status
from console.process_state import this_process
from console.protocol.causes import NO_CAUSE, Cause, because
from console.worker.loop import worker_loop
from console.worker.run import Run
from console.worker.runners.project_runner import ProjectRunner
from console.worker.runners.runner import Runner
from console.worker.session import Session

_RESUMABLE = (Status.WAITING, Status.QUEUED, Status.HELD)


class _Facts(NamedTuple):
    kept: bool
    fence: int
    lease_until: datetime | None
    status: str
    queue: str


@db.Prepared
def _facts(*, tasks: db.Param) -> QuerySet[Task, Any]:
    found = Task.objects.filter(pk__in=db.UUIDList(tasks)).order_by()
    return found.values_list("pk", "kept", "fence", "lease_until", "status", "agent__queue")


@dataclass(eq=False)
class KeptRun:
    runner: ProjectRunner
    session: Session
    evicted: bool = False

    @property
    def why_lost(self) -> Cause:
        if self.evicted:
            return because("too_many_kept", limit=f"{settings.MAX_KEPT_RUNS:g}")
        if self.runner.retired:
            return because("runner_retired")
        if self.runner.disconnected:
            return because("runner_stopped")
        return NO_CAUSE if self.session.number in self.runner.parked else because("stopped_waiting")

    def why_not_resumed(self, run: Run) -> Cause:
        before = self.session.run
        if not run.task.kept or run.lease.fence != before.lease.fence + 1:
            return because("given_up")
        if self.runner.stuck:
            return because("runner_stuck")
        if {*run.classed_nodes} != {*before.classed_nodes}:
            return because("node_reclassed")
        if {*run.classed_functions} - {*before.classed_functions}:
            return because("function_classed")
        return self.why_lost

    def let_go(self) -> None:
        self.runner.let_go(self.session)


class KeptRuns:
    """A run is listed from before its task is marked `kept` until after that mark is gone, or the task claimed."""

    def __init__(self) -> None:
        self.by_task: dict[UUID, KeptRun] = {}

    def keep_if_parked(self, runner: Runner, session: Session) -> Session:
        """Call it on the worker's loop, when the session has ended."""
        run = session.run
        wanted = run.may_keep and run.stop is None and (settings.KEEP_SECONDS or run.must_keep)
        if wanted and session.parked_at is not None and isinstance(runner, ProjectRunner):
            self.by_task[run.task.pk] = KeptRun(runner, session)
            self._evict()
        else:
            runner.let_go(session)
        return session

    def _evict(self) -> None:
        """Free the memory at once, however far `review` lags. Those that could not be made again go last."""
        alive = [kept for kept in self.by_task.values() if not kept.why_lost]
        for kept in sorted(alive, key=lambda each: each.session.run.must_keep)[
            : -int(settings.MAX_KEPT_RUNS)
        ]:
            kept.evicted = True
            kept.let_go()

    def review(self, *, draining: bool) -> bool:
        """Let go of those that are not to be kept any longer. Return whether the task of another is due."""
        if not (runs := self.by_task.copy()):
            return False
        rows = {pk: _Facts(*facts) for pk, *facts in _facts.rows(tasks=[*runs])}
        due, unwanted = False, defaultdict[Cause, list[Q]](list)
        for task_id, kept in runs.items():
            row = rows.get(task_id)
            fence = kept.session.run.lease.fence
            if row and row.lease_until:
                continue
            if row is None or not row.kept or row.fence != fence:
                self._forget(task_id, kept)
            elif why := _why_let_go(kept, row.status, row.queue, draining):
                unwanted[why].append(Q(pk=task_id, fence=fence))
            else:
                due |= row.status == Status.QUEUED
        for why, matches in unwanted.items():
            # One batch at a time, since this thread also applies cancellations.
            batch = reduce(or_, matches[: kept_runs.BATCH_SIZE])
            kept_runs.let_go_of(Task.objects.filter(batch), why)
        return due

    def _forget(self, task_id: UUID, kept: KeptRun) -> None:
        def forget() -> None:
            if self.by_task.get(task_id) is kept:
                del self.by_task[task_id]
                kept.let_go()

        worker_loop().call_soon_threadsafe(forget)


def _why_let_go(kept: KeptRun, status: str, queue: str, draining: bool) -> Cause:
    session = kept.session
    if draining:
        return kept_runs.WORKER_STOPPED
    if status not in _RESUMABLE or (this_process.queues and queue not in this_process.queues):
        return because("worker_done_with_it")
    if time.monotonic() - (session.parked_at or 0) > settings.KEEP_SECONDS and not session.run.must_keep:
        return because("kept_too_long", seconds=f"{settings.KEEP_SECONDS:g}")
    return kept.why_lost
