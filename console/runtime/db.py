"""The threads that read for a worker's runs, so that its connections stay bounded however many tasks run."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from django.conf import settings
from django.db import DataError, Error, InterfaceError, InternalError, OperationalError, connection

T = TypeVar("T")

# InternalError is how PostgreSQL reports that it ended a transaction which stood idle.
UNREACHABLE = (OperationalError, InterfaceError, InternalError)

# More would only pass the interpreter's lock around. Two, so that one slow read stalls no other.
_threads = ThreadPoolExecutor(2 if settings.PRODUCTION else 1, "database")


@contextmanager
def classify_errors() -> Iterator[None]:
    """Raise DataError for a statement past the database's limits, which the drivers report like an outage."""
    try:
        with connection.wrap_database_errors:
            yield
    except OperationalError as error:
        cause = error.__cause__
        past_limits = (getattr(cause, "sqlstate", None) or "").startswith("54")
        if past_limits or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
            raise DataError(*error.args) from cause
        raise


def reconnect() -> None:
    with suppress(Error):
        connection.close()


def submit(work: Callable[[], T]) -> Future[T]:
    """Run `work`, and retry for as long as a lease lasts if the connection breaks. It must be safe to retry."""
    deadline = time.monotonic() + settings.LEASE_SECONDS

    def retrying() -> T:
        while True:
            try:
                with classify_errors():
                    return work()
            except UNREACHABLE:
                reconnect()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    return _threads.submit(retrying)


async def call(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(submit(work))
