"""Turns the database into a stream of frames, for a socket or for SSE.

A wake-up only makes the next read come sooner, so losing one loses nothing. A follower reads its next
batch when the client has taken the last, so a slow client costs one batch of memory.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from channels.db import database_sync_to_async
from django.contrib.auth.models import User

from console.actions.wakeups import CONSOLE_GROUP, task_group
from console.api.trajectory import EventSerializer
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import NotFound
from console.live.credentials import Credentials
from console.live.subscription import Subscription
from console.models import Event, Task
from console.models.retention import Part
from console.policy.redaction import Redactor, Settings, StreamRedactor
from console.protocol.values import to_masked_json
from console.queries.access import tasks_for
from console.queries.events import next_batch
from console.queries.overview import console_state
from console.queries.pruned import require_not_pruned
from console.queries.redaction import current_settings

POLL_SECONDS = 2
PING_SECONDS = 10
RECHECK_SECONDS = 10
CONSOLE_THROTTLE_SECONDS = 0.25
BATCH_SIZE = 200
_FEW_EVENTS = 8  # A follower that is only so far behind reads them without asking their size first.
PING = {"kind": "ping"}

Frame = dict[str, Any]
T = TypeVar("T")

# However many clients follow, they share these threads, and so at most this many connections.
_readers = ThreadPoolExecutor(4, "follow")


async def run_in_db_thread(read: Callable[..., T], *args: Any) -> T:
    return await database_sync_to_async(read, thread_sensitive=False, executor=_readers)(*args)


class _Interval:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._next = time.monotonic() + self._seconds

    @property
    def seconds_left(self) -> float:
        return self._next - time.monotonic()

    def due(self) -> bool:
        """Return True once per period."""
        if due := self.seconds_left <= 0:
            self.restart()
        return due


class Viewer:
    """The user of a connection, whose access is rechecked every few seconds."""

    def __init__(self, credentials: Credentials, user: User) -> None:
        self._credentials, self._user = credentials, user
        self._recheck = _Interval(RECHECK_SECONDS)

    async def read(self, read: Callable[..., T], *args: Any) -> T | None:
        """Return `read(user, *args)`, or None if the database is down. Raise `Refused` if access is lost."""
        try:
            if self._recheck.seconds_left <= 0:
                self._user = await run_in_db_thread(self._credentials.user)
                self._recheck.restart()
            return await run_in_db_thread(read, self._user, *args)
        except DATABASE_CONNECTION_ERRORS:
            return None


@dataclass(frozen=True)
class Progress:
    events: list[Frame]
    has_more: bool
    ended: bool  # The task has ended, and no call in flight is left to record.
    redaction: Settings | None = None  # None for the task's own requester.


_serialize_event = EventSerializer().to_representation


def read_progress(user: User, task_id: UUID, after: int, limit: int = BATCH_SIZE) -> Progress:
    # Read the task first, so that the events include everything that its status reflects.
    tasks = tasks_for(user).filter(pk=task_id).only("status", "lease_until", "last_seq", "requester")
    if (task := tasks.first()) is None:
        raise NotFound("There is no such task.")
    rows = _events_after(task, after, limit) if limit and task.last_seq > after else []
    if task.last_seq > after and not rows:
        require_not_pruned(task, Part.EVENTS)
    events = to_masked_json(list(map(_serialize_event, rows)))
    redaction = None if task.requester_id == user.pk else current_settings()
    if redaction:
        redact = Redactor(redaction)
        events = [event | {"data": redact.record(event["data"])} for event in events]
    has_more = task.last_seq > (events[-1]["seq"] if events else after)
    return Progress(events, has_more, task.ended and task.lease_until is None and not has_more, redaction)


def _events_after(task: Task, after: int, limit: int) -> list[Event]:
    unread = Event.objects.filter(task=task.pk, seq__gt=after)
    is_near = task.last_seq - after <= _FEW_EVENTS
    events = [*unread[: min(limit, _FEW_EVENTS)]] if is_near else next_batch(unread, limit)[0]
    for event in events:
        event.shorten()
    return events


async def follow_task(
    viewer: Viewer, task_id: UUID, after: int, *, to_end: bool
) -> AsyncGenerator[Frame, None]:
    """Yield each event after `after`, once and in order, with deltas and pings between."""
    poll, ping = _Interval(POLL_SECONDS), _Interval(PING_SECONDS)
    finished: set[int] = set()  # Calls whose whole reply is sent, so that a late delta would repeat it.
    progress: Progress | None = Progress([], has_more=True, ended=False)
    deltas = _DeltaFrames()
    with Subscription(task_group(task_id)) as subscription:
        await subscription.wait_until_joined()
        while True:
            if subscription.take_change() or poll.due() or (progress and progress.has_more):
                progress = await viewer.read(read_progress, task_id, after)
                for event in progress.events if progress else []:
                    if event["kind"] == "model.finished":
                        for frame in await deltas.frames(
                            subscription.take_deltas(event["data"]["call"]), progress
                        ):
                            yield frame
                        finished.add(event["data"]["call"])
                    elif event["kind"] == "model.started":
                        finished.discard(event["data"]["call"])
                    yield event
                    after = event["seq"]
                    await asyncio.sleep(0)  # Sending rarely yields, and the loop must notice a disconnect.
                if to_end and progress and progress.ended:
                    return
            if ping.due():
                yield PING
            if progress and (progress.has_more or subscription.changed):
                continue  # A delta must not overtake the start of its call.
            unfinished = [delta for delta in subscription.take_deltas() if delta["call"] not in finished]
            for frame in await deltas.frames(unfinished, progress):
                yield frame
            await subscription.wait(min(poll.seconds_left, ping.seconds_left))


class _DeltaFrames:
    """Turns models' streaming deltas into frames, redacted for one follower if necessary."""

    def __init__(self) -> None:
        self._replies: dict[tuple[int, int], StreamRedactor] = {}

    async def frames(self, deltas: list[dict[str, Any]], progress: Progress | None) -> list[Frame]:
        if not (deltas and progress):
            return []
        if progress.redaction:
            # In a thread, because a custom pattern may be slow.
            deltas = await asyncio.to_thread(self._redact, deltas, progress.redaction)
        return [{"kind": "delta", "data": to_masked_json(delta)} for delta in deltas if delta["text"]]

    def _redact(self, deltas: list[dict[str, Any]], settings: Settings) -> list[dict[str, Any]]:
        redacted = []
        for delta in deltas:
            reply = self._replies.setdefault(
                (delta["call"], delta["attempt"]), StreamRedactor(Redactor(settings))
            )
            offset, text = reply.add(delta["offset"], delta["text"])
            redacted.append(delta | {"offset": offset, "text": text})
        return redacted


async def follow_console(viewer: Viewer) -> AsyncGenerator[Frame, None]:
    """Yield the console's figures at the start, on each wake-up, and whenever they change."""
    poll, ping = _Interval(POLL_SECONDS), _Interval(PING_SECONDS)
    sent = None
    with Subscription(CONSOLE_GROUP) as subscription:
        await subscription.wait_until_joined()
        while True:
            changed = subscription.take_change()
            if changed or poll.due() or sent is None:
                state = await viewer.read(console_state)
                if state and (changed or state != sent):
                    yield {"kind": "console", "data": state | {"changed": changed}}
                    sent = state
                await asyncio.sleep(CONSOLE_THROTTLE_SECONDS)
            if ping.due():
                yield PING
            await subscription.wait(min(poll.seconds_left, ping.seconds_left))
