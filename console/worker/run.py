"""One run of a task on this worker, from claim to release: its phase, and its writes."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from django.conf import settings

from console.actions.approvals.approval_requests import request_budget_approval
from console.actions.tasks import budgets
from console.actions.tasks.leases import RENEWAL_SLACK, lease_of
from console.actions.tasks.transactions import record_event
from console.db import clock
from console.db.errors import UNREACHABLE
from console.models import Task, Version
from console.policy.lifecycle import ENDED, REQUEUE, Reason, Status, Stop, failure
from console.protocol.causes import because, verbatim
from console.protocol.doubt import describe_error
from console.protocol.messages import RunState
from console.protocol.phases import Phase
from console.worker import read_pool
from console.worker.commits import LeaseLost, commits
from console.worker.loop import worker_loop

T = TypeVar("T")
Write = Callable[[Task], object]
logger = logging.getLogger(__name__)

# How long the outbox waits for a transaction that has to happen anyway. Longer if nobody is watching.
FLUSH_SECONDS = 0.05
UNWATCHED_FLUSH_SECONDS = 1.0


class Stopped(Exception):
    """The run's phase does not allow what was asked."""


class OverBudget(Exception):
    """A person has been asked for a larger budget, and the run may wait for the answer."""


@dataclass
class _Items:
    write: Callable[[Task, list[Any]], object]
    items: list[Any]

    def __call__(self, task: Task) -> object:
        return self.write(task, self.items)


class Run:
    """Its phase changes only in `advance`, from any thread. All else is for the worker's loop.

    Writes that nothing waits for (events, checkpoints) gather in an outbox. Every transaction commits the
    outbox first, so whatever led to a call is durable by the time that the call starts.
    """

    def __init__(self, task: Task) -> None:
        self.task = task  # As it was at the claim, but for its limits.
        self.version = (not task.graph and task.version) or Version(graph=task.graph or task.agent.name)
        self.lease = lease_of(task)
        self.classed_nodes, self.classed_functions = task.agent.classed_nodes, task.agent.classed_functions
        self.phase = Phase.RUNNING
        self.stop: Stop | None = None  # Why it has left `RUNNING`, unless its graph simply ended.
        self.watched = True  # False while the worker is busy and nobody follows this task.
        self.may_keep = False  # Whether its runner keeps it alive while it waits for a person.
        self.must_keep = False  # It waits on a call that would differ again if its step ran again.
        self.asked_for_budget = False
        self.may_have_notes = task.has_history  # On some result, in words that are for the model alone.
        self.taken = threading.Lock()  # By its Celery task, so that a copy of that does nothing.
        self.renewed_at = time.monotonic()
        self.on_change: Callable[[], None] = lambda: None  # Called on the worker's loop.
        self._clock_zero = time.monotonic() - task.running_seconds
        self._advancing = threading.Lock()
        self._outbox: list[Write] = []
        self._storing: list[asyncio.Future[None]] = []
        self._writing = asyncio.Lock()
        self._pending: set[asyncio.Task[Any]] = set()

    @property
    def state(self) -> RunState:
        caches_replies = bool(self.task.agent.model_cache_seconds)
        return RunState(self.phase, self.watched, self.task.budget.steps, caches_replies, self.may_keep)

    @property
    def seconds(self) -> float:
        """The task's running time, earlier runs included."""
        return time.monotonic() - self._clock_zero

    @property
    def lease_seconds_left(self) -> float:
        """Not above zero after a freeze or an outage long enough for another worker to have taken over."""
        return self.renewed_at + settings.LEASE_SECONDS - time.monotonic()

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._clock_zero += time.monotonic() - began

    def advance(self, phase: Phase, stop: Stop | None = None) -> None:
        """Move on to `phase`, unless the run is past it. The first stop is kept, but an end outranks a pause."""
        with self._advancing:
            if stop and (self.stop is None or (stop.status in ENDED and self.stop.status not in ENDED)):
                self.stop = stop
            if phase > self.phase:
                self.phase = phase
                worker_loop().call_soon_threadsafe(lambda: self.on_change())

    def halt(self, stop: Stop) -> None:
        """A plain requeue lets an action finish, with the calls inside it. Any other stop lets no call start."""
        self.advance(Phase.YIELDING if stop == REQUEUE else Phase.HALTED, stop)

    def apply_status(self, status: str) -> None:
        """Stop the run if a person has changed the task's status."""
        if status != Status.RUNNING:
            self.advance(Phase.ABORTED if status == Status.CANCELLED else Phase.YIELDING, REQUEUE)

    def set_watched(self, watched: bool) -> None:
        if watched != self.watched:
            self.watched = watched
            worker_loop().call_soon_threadsafe(lambda: self.on_change())

    def require_open(self, *, inside_action: bool) -> None:
        if not self.phase.allows_call(inside_action=inside_action):
            raise Stopped

    def ask_for_more(self, task: Task, stop: Stop | None) -> None:
        """Call it in the transaction that found `stop`, and pass that to `stop_at_gate` afterwards."""
        if stop and self.may_keep and budgets.asks_for_more(task, stop):
            request_budget_approval(task, stop)
            self.asked_for_budget = True

    def stop_at_gate(self, stop: Stop) -> NoReturn:
        if self.may_keep and budgets.asks_for_more(self.task, stop):
            raise OverBudget
        self.halt(stop)
        raise Stopped

    def enqueue(self, write: Write) -> None:
        self._outbox.append(write)
        if len(self._outbox) == 1:
            wait = FLUSH_SECONDS if self.watched or self.task.client else UNWATCHED_FLUSH_SECONDS
            worker_loop().call_later(wait, self._flush_if_pending, self._outbox)

    def enqueue_item(self, write: Callable[[Task, list[T]], object], item: T) -> None:
        """All the items of an outbox are written together, at the place of the first."""
        for each in self._outbox:
            if isinstance(each, _Items) and each.write is write:
                return each.items.append(item)
        self.enqueue(_Items(write, [item]))

    def before_next_write(self, storing: asyncio.Future[None]) -> None:
        """Later writes may refer to what is being stored, so they wait for it, and fail if it does."""
        self._storing.append(storing)

    def record_event(self, kind: str, /, **data: Any) -> None:
        at = clock.now()
        self.enqueue(lambda task: setattr(record_event(task, kind, **data), "at", at))

    async def write(self, change: Callable[[Task], T], *, rerun_on_lost_commit: bool = False) -> T:
        """Commit the outbox and `change` behind the fence. If that fails, the run is over: raises `Stopped`.

        If a commit's acknowledgement is lost, nothing is written twice. With `rerun_on_lost_commit`,
        `change` runs again on top of its own writes, because what it returned may no longer hold.
        """
        async with self._writing:
            outbox, self._outbox = self._outbox, []
            storing, self._storing = self._storing, []
            if self.phase >= Phase.UNRECORDED:
                raise Stopped
            try:
                if storing:
                    await asyncio.gather(*storing)
                result, began = await commits().commit(
                    self.lease, self._apply_once(outbox, change, rerun_on_lost_commit)
                )
            except (LeaseLost, *UNREACHABLE) as error:
                logger.warning("Task %s is left to the sweep: %r", self.task.pk, error)
                self.advance(Phase.CLOSED, REQUEUE)
                raise Stopped from error
            except Exception as error:
                logger.exception("Task %s could not be recorded", self.task.pk)
                self.fail_to_record(error)
                raise Stopped from error
            self.renewed_at = max(self.renewed_at, began - settings.LEASE_SECONDS * RENEWAL_SLACK)
            return result

    def fail_to_record(self, error: Exception) -> None:
        if self.stop and self.stop.status == Status.SUCCEEDED:  # It cannot, unless its result is stored.
            self.stop = None
        stop = failure(Reason.ERROR, because("step_not_recorded") + verbatim(describe_error(error)))
        self.advance(Phase.UNRECORDED, stop)

    async def read(self, query: Callable[[], T]) -> T:
        """In an outage, requeue the task and raise `Stopped`."""
        try:
            return await read_pool.call(query)
        except UNREACHABLE as error:
            self.advance(Phase.ABORTED, REQUEUE)
            raise Stopped from error

    async def flush(self) -> None:
        if self._outbox or self._storing or self._writing.locked():
            await self.write(lambda task: None)

    def launch(self, work: Coroutine[Any, Any, None]) -> None:
        """The run is not released before `work` ends."""
        pending = worker_loop().create_task(work)
        self._pending.add(pending)
        pending.add_done_callback(self._pending.discard)

    def flush_now(self, then: Callable[[], None] = lambda: None) -> None:
        async def flush() -> None:
            with suppress(Stopped):
                await self.flush()
            then()

        self.launch(flush())

    async def drain(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)

    def _flush_if_pending(self, outbox: object) -> None:
        if self._outbox is outbox:
            self.flush_now()

    def _apply_once(
        self, outbox: list[Write], change: Callable[[Task], T], rerun_on_lost_commit: bool
    ) -> Callable[[Task], T]:
        stamp, results = time.time_ns(), list[T]()

        def apply(task: Task) -> T:
            self.apply_status(task.status)
            self.task.agent, task.running_seconds = task.agent, self.seconds  # New limits apply from here on.
            self.task.allowances, self.task.extensions = task.allowances, task.extensions
            if task.last_write == stamp:
                return change(task) if rerun_on_lost_commit else results[-1]
            for write in outbox:
                write(task)
            results.append(change(task))
            task.last_write = stamp
            return results[-1]

        return apply
