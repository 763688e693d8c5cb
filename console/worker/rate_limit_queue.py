"""Queues this worker's calls that wait for a provider's rate limits. Only the first asks the database."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from contextlib import suppress

from console.actions.ledger import rate_limits
from console.worker.run import Run


class RateLimitQueue:
    """Users take turns, and each user's oldest task goes first. Touched only on the worker's loop."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], Run] = {}
        self._first: asyncio.Future[None] | None = None
        self._served: dict[int, int] = {}
        self._count = itertools.count(1)
        self._room = asyncio.Event()
        self._checked_at = 0.0

    @property
    def empty(self) -> bool:
        return not self._waiting

    def join(self, run: Run) -> asyncio.Future[None]:
        """Return a future that is done once this call is first in the queue. Always pass it to `leave`."""
        ticket: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[ticket] = run
        self._promote_next()
        return ticket

    def leave(self, ticket: asyncio.Future[None], *, served: bool) -> None:
        run = self._waiting.pop(ticket)
        if served:
            self._served[run.task.requester_id] = next(self._count)
        if ticket is self._first:
            self._first = None
        self._promote_next()

    async def should_make_room(self, ticket: asyncio.Future[None]) -> bool:
        """Whether this task should give its place on the worker to another user's or agent's.

        Yielding to a task of the same user and agent would only cost both a claim and a second run of their node.
        """
        if ticket.done() or time.monotonic() - self._checked_at < 1:
            return False
        run = self._waiting[ticket]
        kinds = Counter((each.task.requester_id, each.task.agent_id) for each in set(self._waiting.values()))
        if kinds[run.task.requester_id, run.task.agent_id] == 1:
            return False
        self._checked_at = time.monotonic()
        return await run.read(lambda: rate_limits.other_tasks_are_waiting(kinds))

    def call_ended(self) -> None:
        self._room.set()

    async def wait_for_room(self, seconds: float) -> None:
        self._room.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._room.wait(), seconds)

    def _promote_next(self) -> None:
        def rank(ticket: asyncio.Future[None]) -> tuple[int, float]:
            task = self._waiting[ticket].task
            return self._served.get(task.requester_id, 0), task.created_at.timestamp()

        if self._first is None and self._waiting:
            self._first = min(self._waiting, key=rank)
            self._first.set_result(None)


# By the provider's address.
rate_limit_queues: defaultdict[str, RateLimitQueue] = defaultdict(RateLimitQueue)
