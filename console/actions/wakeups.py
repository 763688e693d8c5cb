"""Tells workers and pages that the database has changed.

Sending never fails the caller, and holds it for 2 ms at most. Workers sweep and pages poll, so a lost wake-up only
costs time.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

from console import db
from console.queries.queues import broker_queues_for
from console.runner.loops import start_loop

CONSOLE_GROUP = "console"
logger = logging.getLogger(__name__)

# After a wake-up, those of the next moment are sent as one. For workers that is only if they come in a burst.
_BURST_GAP_SECONDS, _BURST_PAUSE_SECONDS = 0.015, 0.05
_HEAD_START_SECONDS = 0.002
_UNFOLLOWED_PAUSE_SECONDS = 0.1
_CONSOLE_PAUSE_SECONDS = 0.2
_own_workers: dict[str, Callable[[], None]] = {}
_server_loop: asyncio.AbstractEventLoop | None = None
_last_warning_at = _last_woken_at = float("-inf")


class _Sender:
    """A thread that sends all that accumulated since its last send, so a burst or outage builds no backlog."""

    def __init__(self, name: str, send: Callable[[set[Any]], float], *, urgent: bool = False) -> None:
        """`send` returns the seconds to wait before the next."""
        self._send, self._urgent = send, urgent
        self._unsent: set[Any] = set()
        self._is_idle = False
        lock = threading.Lock()
        self._arrived, self._sent = threading.Condition(lock), threading.Condition(lock)
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)

    def after_commit(self, item: Any) -> None:
        transaction.on_commit(lambda: self._add(item))

    def _add(self, item: Any) -> None:
        with self._arrived:
            goes_first = self._urgent and self._is_idle and not self._unsent
            self._unsent.add(item)
            self._arrived.notify()
            if self._thread.ident is None:
                self._thread.start()
            if goes_first:  # Or else it gets the GIL only in the gaps of the caller's further work.
                self._sent.wait(_HEAD_START_SECONDS)

    def _serve(self) -> None:
        while True:
            with self._arrived:
                self._is_idle = True
                self._arrived.wait_for(lambda: self._unsent)
                items, self._unsent, self._is_idle = self._unsent, set(), False
            try:
                pause = self._send(items)
            except Exception as error:
                pause = _BURST_PAUSE_SECONDS
                _warn_throttled(error)
            with self._sent:
                self._sent.notify()
            if pause:
                time.sleep(pause)


def task_group(task_id: UUID | str) -> str:
    return f"task.{task_id}"


def thread_group(thread_id: UUID) -> str:
    return f"thread.{thread_id}"


def use_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    """Register the web server's loop. The in-memory channel layer may be used from no other."""
    global _server_loop
    _server_loop = loop


def wake_workers(task_id: UUID) -> None:
    _workers.after_commit(task_id)


def wake_worker(name: str) -> None:
    """The broker would give the message to any worker, and a person may be waiting for this one."""
    _named_workers.after_commit(name)


def task_changed(task_id: UUID) -> None:
    """The task has new events."""
    _pages.after_commit(str(task_id))


@db.once_per_batch
def thread_changed(thread_id: UUID) -> None:
    """A client's run in the thread has begun, streamed or ended."""
    transaction.on_commit(lambda: _send(thread_group(thread_id), {"type": "thread.changed"}))


def console_changed() -> None:
    """The level, the pending approvals, some task's status or an agent's tools changed."""
    _console.after_commit(None)


def _wake(task_ids: set[UUID]) -> float:
    from agentops.celery import ADVANCE, app

    global _last_woken_at
    with app.producer_or_acquire() as producer:
        producer.connection.ensure_connection(max_retries=0)
        for queue in broker_queues_for(task_ids):
            app.send_task(ADVANCE, [str(next(iter(task_ids)))], queue=queue, producer=producer)
    before, _last_woken_at = _last_woken_at, time.monotonic()
    return _BURST_PAUSE_SECONDS if len(task_ids) > 1 or _last_woken_at - before < _BURST_GAP_SECONDS else 0


def _wake_by_name(names: set[str]) -> float:
    for name in names:
        if name in _own_workers:
            _own_workers[name]()
        elif settings.PRODUCTION:
            _redis().publish(_channel_of(name), "")
    return 0


def _notify_followers(task_ids: set[str]) -> float:
    # A follower subscribes before it reads, so one that is not listed yet will see these events anyway.
    followed = followed_tasks()
    for task_id in task_ids if followed is None else task_ids & followed:
        _send(task_group(task_id), {"type": "task.changed"})
    return 0 if followed else _UNFOLLOWED_PAUSE_SECONDS


def _notify_console(_: set[None]) -> float:
    _send(CONSOLE_GROUP, {"type": "console.changed"})
    return _CONSOLE_PAUSE_SECONDS


_workers = _Sender("wake-workers", _wake, urgent=True)
_named_workers = _Sender("wake-keepers", _wake_by_name, urgent=True)
_pages, _console = _Sender("wake-pages", _notify_followers), _Sender("wake-console", _notify_console)


def listen(name: str, wake: Callable[[], None], stopped: threading.Event) -> None:
    """Have `wake_worker` reach the worker of this process."""

    def receive() -> None:
        while not stopped.is_set():
            with suppress(Exception), _redis().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(_channel_of(name))
                while not stopped.is_set():
                    if subscription.get_message(timeout=10):
                        wake()
                    else:
                        subscription.ping()  # Or else a dead connection would go unnoticed.
            stopped.wait(1)

    _own_workers[name] = wake
    if settings.PRODUCTION:
        threading.Thread(target=receive, name="wake-ups", daemon=True).start()


def _channel_of(worker: str) -> str:
    return f"agentops.wake-ups.{worker}"


def send_delta(task_id: UUID, *, call: int, attempt: int, offset: int, text: str) -> None:
    """Send text that a model is streaming, without storing it. A new `attempt` restarts the text."""
    delta = {"call": call, "attempt": attempt, "offset": offset, "text": text}
    _send(task_group(task_id), {"type": "task.delta", "delta": delta})


def followed_tasks() -> set[str] | None:
    """Return the ids of the tasks that have a socket or stream open, or None if Redis does not answer."""
    if not settings.PRODUCTION:
        groups = [group for group in list(get_channel_layer().groups) if group.startswith(task_group(""))]
    else:
        import redis

        try:
            groups = _redis().pubsub_channels(f"*{task_group('*')}")
        except redis.RedisError:
            return None
    return {group.rpartition(".")[2] for group in groups}


@cache
def _redis() -> Any:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    fail_fast = {"socket_timeout": 0.2, "socket_connect_timeout": 0.2, "retry": Retry(NoBackoff(), 0)}
    return redis.Redis.from_url(settings.REDIS_URL, decode_responses=True, **fail_fast)


def _send(group: str, message: dict[str, Any]) -> None:
    async def send() -> None:
        try:
            async with asyncio.timeout(2):
                await get_channel_layer().group_send(group, message)
        except Exception as error:
            _warn_throttled(error)

    if settings.PRODUCTION:
        asyncio.run_coroutine_threadsafe(send(), _background_loop())
    elif (loop := _server_loop) and loop.is_running():
        asyncio.run_coroutine_threadsafe(send(), loop)


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    return start_loop("channels")


def _warn_throttled(error: Exception) -> None:
    global _last_warning_at
    if time.monotonic() - _last_warning_at > 30:
        _last_warning_at = time.monotonic()
        logger.warning("Wake-ups cannot be sent, so workers and pages are polling: %r", error)
