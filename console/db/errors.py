"""Tells a database outage from a bad statement."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DataError, Error, InterfaceError, InternalError, OperationalError, connection

DATABASE_CONNECTION_ERRORS = (OperationalError, InterfaceError)
# InternalError is how PostgreSQL reports that it ended a transaction which stood idle.
UNREACHABLE = (*DATABASE_CONNECTION_ERRORS, InternalError)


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
