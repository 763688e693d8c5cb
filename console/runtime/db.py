"""The threads that read for a worker's runs, so that its connections stay bounded however many tasks run."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from django.conf import settings
from django.db import Error, InterfaceError, InternalError, OperationalError, connection

T = TypeVar("T")

# InternalError is how PostgreSQL reports that it ended a transaction which stood idle.
UNREACHABLE = (OperationalError, InterfaceError, InternalError)

# More would only pass the interpreter's lock around. Two, so that one slow read stalls no other.
_threads = ThreadPoolExecutor(2 if settings.PRODUCTION else 1, "database")


def reconnect() -> None:
    with suppress(Error):
        connection.close()


def submit(work: Callable[[], T]) -> Future[T]:
    """Do `work`, again if the connection breaks, for as long as a lease lasts. It must bear repeating."""
    deadline = time.monotonic() + settings.LEASE_SECONDS

    def persist() -> T:
        while True:
            try:
                with connection.wrap_database_errors:
                    return work()
            except UNREACHABLE:
                reconnect()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    return _threads.submit(persist)


async def call(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(submit(work))
