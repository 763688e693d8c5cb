"""A worker: it claims due tasks while it has room, gives each to Celery's pool, and keeps their leases."""

import asyncio
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Collection
from contextvars import Context
from functools import partial
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from console import db
from console.actions import wakeups
from console.actions.agents.load_errors import update_load_errors
from console.actions.tasks import budgets, claims, heartbeats, kept_runs, leases
from console.actions.tasks.leases import Lease
from console.db.deadlines import set_thread_deadline
from console.db.errors import UNREACHABLE, reconnect
from console.db.short_transactions import end_frozen_transactions, short_transaction
from console.models import Task
from console.models.level import global_level_expression
from console.policy.levels import Level, stricter
from console.policy.lifecycle import LEVEL_OFF, REQUEUE
from console.protocol.phases import Phase
from console.worker import celery_tasks, inquiries, periodic_jobs, read_pool
from console.worker.audience import BUSY_RUNS, Audience
from console.worker.commits import MAX_BATCH_SIZE, commits
from console.worker.deployment import Deployment
from console.worker.execution import execute
from console.worker.kept_runs import KeptRuns
from console.worker.loop import worker_loop
from console.worker.run import Run

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
WATCH_SECONDS = 0.3
REFRESH_SECONDS = 2.0
MAX_ISOLATED_RUNS = 4  # Each takes a process.
_CPU_BOUND_SHARE = 0.5  # Of a core.
_CPU_BOUND_CLAIM_DELAY = 0.25


@db.Prepared
def _states(*, tasks: db.Param) -> QuerySet[Task, Any]:
    held = Task.objects.filter(pk__in=db.UUIDList(tasks)).order_by()
    return held.values_list("pk", "fence", "status", "agent__level", global_level_expression())


class Worker:
    def __init__(self, concurrency: int) -> None:
        self.name = f"{heartbeats.host_prefix()}{os.getpid()}:{secrets.token_hex(2)}"
        self.concurrency = concurrency
        self.runs: dict[Lease, Run] = {}
        self.kept = KeptRuns()
        self.draining = False
        self.stopped = threading.Event()
        self._audience = Audience()
        self._cpu_bound = False
        self._woken = threading.Event()
        self._expects_task = False
        self._claiming = threading.Lock()
        self.deployment = Deployment(self.name, on_ready=self._woken.set)
        self._last_snapshot = self.deployment.pool.snapshot
        celery_tasks.register(wake=self._wake, execute=self._execute)

    def load(self, *, named: Collection[str] = ()) -> None:
        """Load the projects and the `named` reference agents. Call it before `start`."""
        self.deployment.load(named)

    def start(self, controller: Any) -> None:
        """`controller` is the Celery worker whose pool runs the tasks."""
        self._controller = controller
        commits()
        wakeups.listen(self.name, self._wake, self.stopped)
        inquiries.serve(self.name, self.deployment.pool, self.stopped)
        with short_transaction():
            self._send_heartbeat()
            update_load_errors(self.name)
        if not settings.PRODUCTION:
            # It is the only worker, so there is no need to miss the last one's heartbeat.
            kept_runs.let_go_of(kept_runs.KEPT, kept_runs.WORKER_STOPPED)
        reconnect()
        # Each has a thread and a connection of its own, so that a busy worker still renews its leases.
        self._repeat("leases", self._renew, settings.LEASE_SECONDS / 5, self.stopped)
        self._repeat("watch", self._watch, WATCH_SECONDS, self.stopped)
        self._repeat("sweep", self._sweep, SWEEP_SECONDS, self.stopped)
        self._repeat("claims", self._claim, SWEEP_SECONDS, self._woken)
        self._repeat("code", self.deployment.refresh, REFRESH_SECONDS, self.stopped, urgent=False)
        for group in periodic_jobs.GROUPS:
            self._repeat(
                group, partial(periodic_jobs.run_group, group), SWEEP_SECONDS, self.stopped, urgent=False
            )

    def stop_claiming(self) -> None:
        """Let the calls in flight finish, and requeue every task."""
        with self._claiming:
            self.draining = True
        for run in self.runs.copy().values():
            run.halt(REQUEUE)
        read_pool.submit(self._send_heartbeat)

    def drain(self, hurry: threading.Event) -> None:
        """Stop claiming, and wait for the runs. An action that outlasts the limit is in doubt."""
        self.stop_claiming()
        self._wait_for_runs(settings.DRAIN_SECONDS, hurry)
        for run in self.runs.copy().values():
            run.advance(Phase.ABORTED)
        self._wait_for_runs(1, self.stopped)
        if self.runs:
            logger.warning("%d tasks still have an action in flight, which will be in doubt.", len(self.runs))
        self.deployment.close()
        self._wait_for_runs(1, self.stopped)
        self.stopped.set()
        try:
            read_pool.submit(self._send_heartbeat).result(2)
        except (TimeoutError, *UNREACHABLE):
            logger.warning(
                "The database is unreachable, so this worker stays listed until its heartbeat is missed."
            )

    @property
    def _stalled(self) -> bool:
        """Whether the loop or the thread that all runs depend on has stood still for as long as a lease."""
        loop_lag = time.monotonic() - self.deployment.pool.snapshot.taken_at
        return max(loop_lag, commits().busy_seconds) > settings.LEASE_SECONDS

    def _wait_for_runs(self, seconds: float, hurry: threading.Event) -> None:
        deadline = time.monotonic() + seconds
        while self.runs and time.monotonic() < deadline and not hurry.wait(0.02):
            pass

    def _repeat(
        self,
        name: str,
        job: Callable[[], None],
        seconds: float,
        early: threading.Event,
        *,
        urgent: bool = True,
    ) -> None:
        def loop() -> None:
            set_thread_deadline(settings.URGENT_CALL_SECONDS if urgent else None)
            logged = False
            while not self.stopped.is_set():
                wait = seconds
                try:
                    job()
                    logged = False
                except Exception as error:
                    if not logged:
                        expected = isinstance(error, UNREACHABLE)
                        logger.warning("The %s job failed: %r", name, error, exc_info=not expected)
                    logged, wait = True, min(seconds, 0.2)
                    reconnect()
                early.wait(wait)

        threading.Thread(target=loop, name=name, daemon=True).start()

    def _wake(self) -> None:
        self._expects_task = True
        self._woken.set()

    def _claim(self) -> None:
        if self._cpu_bound and self.concurrency - len(self.runs) < self.concurrency / 4:
            time.sleep(_CPU_BOUND_CLAIM_DELAY)
        self._woken.clear()
        expected, self._expects_task = self._expects_task, False
        with self._claiming:
            held = [run.task for run in self.runs.copy().values()]
            room = claims.Room(
                tasks=0 if self.draining or self._stalled else self.concurrency - len(held),
                # One at a time, so that a task which kills workers does not take another with it.
                on_last_lease=int(not any(map(claims.is_on_last_lease, held))),
                alone=max(0, MAX_ISOLATED_RUNS - sum(task.runs_alone for task in held)),
                # They leave half of the room free, so that live ones need not wait for them.
                background=max(0, (self.concurrency + 1) // 2 - sum(task.background for task in held)),
            )
            for task in claims.claim(self.name, room, self.deployment.claimable_graphs(), expected=expected):
                self._begin(Run(task))

    def _begin(self, run: Run) -> None:
        self._audience.admit(run, len(self.runs))
        self.runs[run.lease] = run
        try:
            done = celery_tasks.submit(self._controller, run.task)
        except BaseException as error:
            self._drop_if_not_taken(run, error)
            raise
        done.add_done_callback(lambda _: self._drop_if_not_taken(run, done.cancelled() or done.exception()))

    def _drop_if_not_taken(self, run: Run, cause: object) -> None:
        """Or else the lease of a run that Celery failed to start would be renewed for ever."""
        if run.taken.acquire(blocking=False):
            logger.error(
                "Task %s is left to the sweep, since Celery did not start it: %r", run.task.pk, cause
            )
            del self.runs[run.lease]

    def _execute(self, lease: Lease) -> str:
        """The body of a run's Celery task. Return the task's status, for Celery's monitors."""
        if (run := self.runs.get(lease)) is None or not run.taken.acquire(blocking=False):
            return "not held by this worker"
        try:
            work = execute(run, self.deployment.pool, self.kept)
            return Context().run(asyncio.run_coroutine_threadsafe, work, worker_loop()).result()
        except Exception:
            logger.exception("Task %s is left to the sweep", run.task.pk)
            raise
        finally:
            del self.runs[lease]
            self._woken.set()

    def _send_heartbeat(self) -> None:
        state = {"draining": self.draining, "stopped": self.stopped.is_set()}
        heartbeats.send_heartbeat(self.name, self.concurrency, **state, **self.deployment.report())

    def _renew(self) -> None:
        if self._stalled:  # Its tasks are better off elsewhere, and it should not be listed as alive.
            return logger.warning("This worker cannot make progress, so it lets its leases expire.")
        began, runs = time.monotonic(), self.runs.copy()
        for lease in leases.renew(runs) if runs else ():
            runs[lease].renewed_at = max(runs[lease].renewed_at, began)
        if not self.stopped.is_set():
            self._send_heartbeat()

    def _watch(self) -> None:
        """Apply cancellations, levels and time limits to tasks that are between gates, or inside one long call."""
        if self.kept.review(draining=self.draining):  # Its wake-up may have been lost.
            self._woken.set()
        runs = self.runs.copy()
        self._adjust_batch_size(len(runs))
        if not runs:
            return
        rows = {row[0]: row[1:] for row in _states.rows(tasks=[lease.task_id for lease in runs])}
        for lease, run in runs.items():
            fence, status, own_level, overall = rows[lease.task_id]
            if fence != lease.fence:
                run.advance(Phase.ABORTED, REQUEUE)
            run.apply_status(status)
            if stricter(overall, own_level) == Level.L1 and not run.task.is_replay:
                run.halt(LEVEL_OFF)
            if spent := budgets.while_running(run.task, run.seconds):
                run.advance(Phase.ABORTED, spent)
        self._audience.review(runs.values())

    def _adjust_batch_size(self, runs: int) -> None:
        """Have a CPU-bound worker wait for larger batches, which cost less. Any other commits at once."""
        before, now = self._last_snapshot, self.deployment.pool.snapshot
        if now is not before:
            used, passed = now.cpu_seconds - before.cpu_seconds, now.taken_at - before.taken_at
            self._last_snapshot, self._cpu_bound = now, runs > BUSY_RUNS and used > _CPU_BOUND_SHARE * passed
        commits().min_batch_size = min(runs // 2, MAX_BATCH_SIZE) if self._cpu_bound else 1

    def _sweep(self) -> None:
        end_frozen_transactions()
        leases.reclaim_expired(own=() if self._stalled else self.runs.copy())
