"""Locks that last until the transaction ends. On SQLite, the single writer has the same effect."""

from django.db import connection
from psycopg.errors import LockNotAvailable

from console.db.batching import once_per_batch
from console.db.cursors import execute

# The keys of all our advisory locks, so that none is used twice.
_POLICY, MIGRATION, _RATE_LIMITS, _QUOTAS, SHORT_TRANSACTION = range(0x41674F70, 0x41674F75)


def lock_policy(*, exclusive: bool = False) -> None:
    """Workers' writes take this lock shared, and a level change takes it exclusively.

    So no call starts under the old level once the change has returned.
    """
    _lock("pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared", _POLICY)


def set_lock_timeout(seconds: float) -> None:
    """Limit later lock waits in this transaction. `is_lock_timeout` recognizes the resulting error."""
    if connection.vendor == "postgresql":
        execute(f"SET LOCAL lock_timeout = {round(seconds * 1000)}")


def is_lock_timeout(error: BaseException) -> bool:
    return isinstance(error.__cause__, LockNotAvailable)


# One lock for all providers and one for all quotas: a transaction serves many tasks, so it would take row
# locks in no fixed order.


def lock_rate_limits() -> None:
    _lock("pg_advisory_xact_lock", _RATE_LIMITS)


def lock_quotas() -> None:
    _lock("pg_advisory_xact_lock", _QUOTAS)


@once_per_batch
def _lock(function: str, key: int) -> None:
    if connection.vendor == "postgresql":
        execute(f"SELECT {function}({key})")
