"""A worker: Celery wakes it, it claims due tasks while it has room, and it keeps their leases."""

import asyncio
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from functools import partial

from django.conf import settings

from agentops.celery import ADVANCE, app
from console.actions import wakeups
from console.actions.tasks import budgets, claims, heartbeats, leases
from console.actions.tasks.leases import Lease
from console.db.errors import UNREACHABLE, reconnect
from console.models import Task
from console.models.level import global_level_expression
from console.policy.levels import Level, stricter
from console.policy.lifecycle import LEVEL_OFF, REQUEUE
from console.runtime import periodic_jobs, read_pool
from console.runtime.commits import MAX_BATCH_SIZE, commits
from console.runtime.loops import gate_loop, graph_loop
from console.runtime.run import Run
from console.runtime.runner import Runner

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
WATCH_SECONDS = 0.3
BUSY_RUNS = 8  # With more, only tasks that someone follows are streamed.
_CPU_BOUND_SHARE = 0.5  # Of a core.
_CPU_BOUND_CLAIM_DELAY = 0.25


class Worker:
    def __init__(self, concurrency: int) -> None:
        self.name = f"{heartbeats.host_prefix()}{os.getpid()}:{secrets.token_hex(2)}"
        self.concurrency = concurrency
        self.runs: dict[Lease, Run] = {}
        self.draining = False
        self._followed: set[str] | None = set()  # The ids of tasks that someone follows; None if unknown.
        self._clocks = (time.monotonic(), time.process_time())
        self._cpu_bound = False
        self._woken = threading.Event()
        self._claiming = threading.Lock()
        self._stopped = threading.Event()

    def start(self) -> None:
        def advance(task_id: str) -> None:
            # The message only wakes us. Which task is next is the database's to say, so that it is fair.
            self._woken.set()

        app.task(name=ADVANCE, lazy=False)(advance)
        gate_loop(), graph_loop(), commits()
        heartbeats.send_heartbeat(self.name, self.concurrency)
        reconnect()
        # Each has a thread and a connection of its own, so that a busy worker still renews its leases.
        self._repeat("leases", self._renew, settings.LEASE_SECONDS / 5, self._stopped)
        self._repeat("watch", self._watch, WATCH_SECONDS, self._stopped)
        self._repeat("sweep", self._sweep, SWEEP_SECONDS, self._stopped)
        for group in periodic_jobs.GROUPS:
            self._repeat(group, partial(periodic_jobs.run_group, group), SWEEP_SECONDS, self._stopped)
        self._repeat("claims", self._claim, SWEEP_SECONDS, self._woken)
        threading.Thread(target=self._consume, name="celery", daemon=True).start()

    def drain(self, hurry: threading.Event) -> None:
        """Let the calls in flight finish, and requeue every task. What outlasts the limit is left to the sweep."""
        with self._claiming:
            self.draining = True
        for run in self.runs.copy().values():
            run.halt(REQUEUE)
        read_pool.submit(lambda: heartbeats.send_heartbeat(self.name, self.concurrency, draining=True))
        deadline = time.monotonic() + settings.DRAIN_SECONDS
        while self.runs and time.monotonic() < deadline and not hurry.wait(0.02):
            pass
        for run in self.runs.copy().values():
            run.abort()
        deadline = time.monotonic() + 1
        while self.runs and time.monotonic() < deadline:
            time.sleep(0.02)
        self._stopped.set()
        last_beat = read_pool.submit(
            lambda: heartbeats.send_heartbeat(self.name, self.concurrency, stopped=True)
        )
        if self.runs:
            logger.warning("%d tasks still have an action in flight, which will be in doubt.", len(self.runs))
        try:
            last_beat.result(2)
        except (TimeoutError, *UNREACHABLE):
            logger.warning(
                "The database is unreachable, so this worker stays listed until its heartbeat is missed."
            )

    def _consume(self) -> None:
        while not self.draining:
            try:
                app.WorkController(
                    hostname=f"agentops@{self.name}",
                    pool_cls="threads",
                    concurrency=1,
                    without_heartbeat=True,
                    without_gossip=True,
                    without_mingle=True,
                    use_eventloop=False,
                ).start()
            except (Exception, SystemExit):
                logger.exception("Celery stopped. It is started again, and the sweep finds tasks meanwhile.")
            time.sleep(1)

    def _repeat(self, name: str, job: Callable[[], None], seconds: float, early: threading.Event) -> None:
        def loop() -> None:
            logged = False
            while not self._stopped.is_set():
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

    def _claim(self) -> None:
        if self._cpu_bound and self.concurrency - len(self.runs) < self.concurrency / 4:
            time.sleep(_CPU_BOUND_CLAIM_DELAY)
        self._woken.clear()
        with self._claiming:
            held = [run.task for run in self.runs.copy().values()]
            for task in claims.claim(
                self.name,
                0 if self.draining else self.concurrency - len(held),
                # One at a time, so that a task which kills workers does not take another with it.
                suspects=int(not any(map(claims.is_on_last_lease, held))),
                # They leave half of the room free, so that live ones need not wait for them.
                background=max(0, (self.concurrency + 1) // 2 - sum(task.background for task in held)),
            ):
                self._begin(Run(task))

    def _begin(self, run: Run) -> None:
        def finished(future: Future[None]) -> None:
            del self.runs[run.lease]
            self._woken.set()
            if error := future.exception():
                logger.error("Task %s is left to the sweep", run.task.pk, exc_info=error)

        run.watched = (
            len(self.runs) < BUSY_RUNS or self._followed is None or str(run.task.pk) in self._followed
        )
        self.runs[run.lease] = run
        Context().run(asyncio.run_coroutine_threadsafe, Runner(run).advance(), gate_loop()).add_done_callback(
            finished
        )

    def _renew(self) -> None:
        began, runs = time.monotonic(), self.runs.copy()
        for lease in leases.renew(runs) if runs else ():
            runs[lease].renewed_at = max(runs[lease].renewed_at, began)
        if not self._stopped.is_set():
            heartbeats.send_heartbeat(self.name, self.concurrency, draining=self.draining)

    def _watch(self) -> None:
        """Apply cancellations, levels and time limits to tasks that are between gates, or inside one long call."""
        runs = self.runs.copy()
        self._adjust_batch_size(len(runs))
        if not runs:
            return
        held = Task.objects.filter(pk__in=[lease.task_id for lease in runs]).order_by()
        states = held.values_list("pk", "fence", "status", "agent__level", global_level_expression())
        rows = {row[0]: row[1:] for row in states}
        for lease, run in runs.items():
            fence, status, own_level, overall = rows[lease.task_id]
            if fence != lease.fence:
                run.abort()
            run.apply_status(status)
            if stricter(overall, own_level) == Level.L1 and not run.task.is_replay:
                run.halt(LEVEL_OFF)
            if spent := budgets.while_running(run.task, run.seconds):
                run.abort(spent)
        busy = len(runs) > BUSY_RUNS
        followed = self._followed = wakeups.followed_tasks() if busy else self._followed
        for run in runs.values():
            run.watched = not busy or followed is None or str(run.task.pk) in followed

    def _adjust_batch_size(self, runs: int) -> None:
        """Have a CPU-bound worker wait for larger batches, which cost less. Any other commits at once."""
        (wall_before, cpu_before), (wall, cpu) = self._clocks, (time.monotonic(), time.process_time())
        self._clocks = (wall, cpu)
        self._cpu_bound = runs > BUSY_RUNS and cpu - cpu_before > _CPU_BOUND_SHARE * (wall - wall_before)
        commits().min_batch_size = min(runs // 2, MAX_BATCH_SIZE) if self._cpu_bound else 1

    def _sweep(self) -> None:
        leases.reclaim_expired(exclude_ids=[lease.task_id for lease in self.runs.copy()])
