"""This worker's calls that wait for one provider's limits. Only the first in line asks the database."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import suppress

from console.runtime.run import Run


class Line:
    """Users take turns, and each user's oldest task goes first. Touched only on the gate loop."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], Run] = {}
        self._first: asyncio.Future[None] | None = None
        self._served: dict[int, int] = {}
        self._count = itertools.count(1)
        self._room = asyncio.Event()

    @property
    def empty(self) -> bool:
        return not self._waiting

    def join(self, run: Run) -> asyncio.Future[None]:
        """The ticket is done while it is first in line. Pass it to `leave` in the end."""
        ticket: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[ticket] = run
        self._call_next()
        return ticket

    def leave(self, ticket: asyncio.Future[None], *, served: bool) -> None:
        run = self._waiting.pop(ticket)
        if served:
            self._served[run.task.requester_id] = next(self._count)
        if ticket is self._first:
            self._first = None
        self._call_next()

    def call_ended(self) -> None:
        self._room.set()

    async def wait_for_room(self, seconds: float) -> None:
        self._room.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._room.wait(), seconds)

    def _call_next(self) -> None:
        def rank(ticket: asyncio.Future[None]) -> tuple[int, float]:
            task = self._waiting[ticket].task
            return self._served.get(task.requester_id, 0), task.created_at.timestamp()

        if self._first is None and self._waiting:
            self._first = min(self._waiting, key=rank)
            self._first.set_result(None)


lines: defaultdict[str, Line] = defaultdict(Line)  # By the provider's address.
