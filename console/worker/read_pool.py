"""The threads that read for a worker's runs, so that its connections stay bounded however many tasks run."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from django.conf import settings

from console.db.deadlines import set_thread_deadline
from console.db.errors import UNREACHABLE, classify_errors, reconnect

T = TypeVar("T")


# More would only pass the interpreter's lock around. Two, so that one slow read stalls no other.
_threads = ThreadPoolExecutor(
    2 if settings.PRODUCTION else 1, "database", lambda: set_thread_deadline(settings.URGENT_CALL_SECONDS)
)


def submit(work: Callable[[], T]) -> Future[T]:
    return _threads.submit(retrying(work))


def retrying(work: Callable[[], T]) -> Callable[[], T]:
    """Retry `work` for as long as a lease lasts if the connection breaks. It must be safe to retry."""
    deadline = time.monotonic() + settings.LEASE_SECONDS

    def run() -> T:
        while True:
            try:
                with classify_errors():
                    return work()
            except UNREACHABLE:
                reconnect()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    return run


async def call(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(submit(work))
