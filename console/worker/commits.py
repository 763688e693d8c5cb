"""Group commit: commits the writes of a worker's runs, as many in one transaction as are waiting."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from django.conf import settings
from django.db import connection

from console.actions.tasks import leases
from console.actions.tasks.leases import Lease
from console.db import locks
from console.db.deadlines import set_thread_deadline
from console.db.errors import UNREACHABLE, classify_errors, reconnect
from console.models import Task
from console.runner.loops import Outcome
from console.worker.loop import worker_loop

T = TypeVar("T")

_BATCH_WAIT_SECONDS = 0.08
MAX_BATCH_SIZE = 64
_LOCK_TIMEOUT, _RETRY_LOCK_TIMEOUT = 0.25, 0.05  # Seconds to wait for a lock.
# Between the tries of a write whose task is locked, or whose database is away.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.003, 0.1


class LeaseLost(Exception):
    """The fence has moved: the task is no longer this worker's, and nothing was written."""


@dataclass(eq=False)
class _Write:
    lease: Lease
    change: Callable[[Task], Any]
    done: asyncio.Future[Outcome]
    deadline: float = field(default_factory=lambda: time.monotonic() + settings.LEASE_SECONDS)
    alone: bool = False  # It was in a transaction that failed, and may be why.
    not_before: float = 0
    pause: float = _FIRST_PAUSE_SECONDS

    def back_off(self) -> None:
        self.not_before = time.monotonic() + self.pause
        self.pause = min(2 * self.pause, _LONGEST_PAUSE_SECONDS)


class Commits:
    def __init__(self) -> None:
        self.min_batch_size = 1  # How many writes are worth waiting a moment for.
        self._waiting: deque[_Write] = deque()
        self._arrived = threading.Condition()
        self._served_alone = False
        self._busy_since: float | None = None
        threading.Thread(target=self._serve, name="commits", daemon=True).start()

    @property
    def busy_seconds(self) -> float:
        """How long the present transaction has taken."""
        return time.monotonic() - since if (since := self._busy_since) else 0

    async def commit(self, lease: Lease, change: Callable[[Task], T]) -> tuple[T, float]:
        """Return the result of `change`, and when its transaction began. Call it on the worker's loop, for one
        write of a lease at a time.

        `change` must be safe to retry. It runs again if the transaction fails, and while the database is away
        for as long as a lease lasts.
        """
        write = _Write(lease, change, worker_loop().create_future())
        with self._arrived:
            self._waiting.append(write)
            if len(self._waiting) == 1 or len(self._waiting) >= self.min_batch_size:
                self._arrived.notify()
        return (await write.done).unwrap()

    def _serve(self) -> None:
        set_thread_deadline(settings.URGENT_CALL_SECONDS)
        while True:
            group = self._next_group()
            self._busy_since = time.monotonic()
            outcomes = self._try(group)
            self._busy_since = None
            with self._arrived:
                self._waiting.extend(write for write in group if write not in outcomes)
            if outcomes:
                worker_loop().call_soon_threadsafe(_announce, outcomes)

    def _next_group(self) -> list[_Write]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._waiting)
            self._arrived.wait_for(lambda: len(self._waiting) >= self.min_batch_size, _BATCH_WAIT_SECONDS)
            while not (due := [write for write in self._waiting if write.not_before <= time.monotonic()]):
                self._arrived.wait(min(write.not_before for write in self._waiting) - time.monotonic())
            # They take turns, so that writes which keep failing hold the others up only a little.
            together = [write for write in due if not write.alone][:MAX_BATCH_SIZE]
            alone = [write for write in due if write.alone][:1]
            group = (together or alone) if self._served_alone else (alone or together)
            self._served_alone = group[0].alone
            self._waiting = deque(write for write in self._waiting if write not in group)
            return group

    def _try(self, group: list[_Write]) -> dict[_Write, Outcome]:
        """A write that gets no outcome is tried again."""
        try:
            connection.ensure_connection()
        except Exception as error:
            with self._arrived:  # No write is to blame, and none should wait for its own turn to learn of it.
                group += self._waiting
                self._waiting.clear()
            return self._unreachable(group, error)
        try:
            with classify_errors():
                return self._commit(group)
        except BaseException as error:
            # A write that ran by itself is retried too, since its lease's cache may have been stale.
            second_try = group[0].alone
            for write in group:
                write.alone = True
            if locks.is_lock_timeout(error):
                group[0].back_off()
                return {}
            if isinstance(error, UNREACHABLE):
                return self._unreachable(group, error)
            return {group[0]: Outcome(error=error)} if second_try else {}

    def _commit(self, group: list[_Write]) -> dict[_Write, Outcome]:
        began, lock_timeout = time.monotonic(), _RETRY_LOCK_TIMEOUT if group[0].alone else _LOCK_TIMEOUT
        with leases.write_transaction([write.lease for write in group], lock_timeout=lock_timeout) as held:
            served = [write for write in group if write.lease in held]
            outcomes = {write: Outcome((write.change(held[write.lease]), began)) for write in served}
            skipped = [write for write in group if write not in outcomes]
            lost = leases.find_lost([write.lease for write in skipped]) if skipped else []
        for write in skipped:
            write.back_off()
        return outcomes | {write: Outcome(error=LeaseLost()) for write in skipped if write.lease in lost}

    def _unreachable(self, group: list[_Write], error: Exception) -> dict[_Write, Outcome]:
        reconnect()
        for write in group:
            write.back_off()
        return {write: Outcome(error=error) for write in group if time.monotonic() > write.deadline}


def _announce(outcomes: dict[_Write, Outcome]) -> None:
    for write, outcome in outcomes.items():
        if not write.done.cancelled():
            write.done.set_result(outcome)


@cache
def commits() -> Commits:
    return Commits()
