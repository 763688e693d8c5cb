"""Listens for one group's wake-ups. Nothing depends on them: while the layer is down, none arrive."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any, Self
from uuid import uuid4

from channels.layers import get_channel_layer

_RETRY_SECONDS = 2
# A client that falls further behind loses its oldest deltas. `model.finished` brings it the whole text.
_MAX_DELTAS = 5000
_cleanup_tasks: set[asyncio.Task[None]] = set()


class Subscription:
    def __init__(self, group: str) -> None:
        self.changed = False
        self.deltas: deque[dict[str, Any]] = deque(maxlen=_MAX_DELTAS)
        self._group, self._channel = group, f"follower.{uuid4().hex}"
        self._layer = get_channel_layer()
        self._activity = asyncio.Event()

    def __enter__(self) -> Self:
        # In this order: on Redis, a channel can join a group only once it is receiving.
        self._tasks = [asyncio.create_task(self._receive()), asyncio.create_task(self._stay_joined())]
        return self

    def __exit__(self, *error: object) -> None:
        # In the background, so that an unreachable Redis cannot delay the end of a stream.
        task = asyncio.create_task(self._leave())
        _cleanup_tasks.add(task)
        task.add_done_callback(_cleanup_tasks.discard)

    async def wait_until_joined(self) -> None:
        """Wait briefly for the group to be joined."""
        await self.wait(0.25)

    async def wait(self, seconds: float) -> None:
        """Return when something has arrived since the last wait, or after `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._activity.wait()
        self._activity.clear()

    def take_change(self) -> bool:
        changed, self.changed = self.changed, False
        return changed

    def take_deltas(self, call: int | None = None) -> list[dict[str, Any]]:
        """Remove and return the deltas of one call, or all of them."""
        taken = [delta for delta in self.deltas if call in (None, delta["call"])]
        self.deltas = deque((d for d in self.deltas if call not in (None, d["call"])), _MAX_DELTAS)
        return taken

    async def _receive(self) -> None:
        while True:
            try:
                message = await self._layer.receive(self._channel)
            except Exception:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if "delta" in message:
                self.deltas.append(message["delta"])
            else:
                self.changed = True
            self._activity.set()

    async def _stay_joined(self) -> None:
        # Rejoining is harmless, and repairs both a failed join and an expired membership.
        while True:
            with suppress(Exception):
                await self._layer.group_add(self._group, self._channel)
            self._activity.set()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _leave(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        with suppress(Exception):
            await self._layer.group_discard(self._group, self._channel)
