"""Locks that last until the transaction ends. SQLite's one writer at a time does the same."""

from django.db import connection
from psycopg.errors import LockNotAvailable

from console.models import batch, prepared

# The keys of all our advisory locks, so that none is used twice.
_POLICY, MIGRATION, _PACING, _QUOTAS = range(0x41674F70, 0x41674F74)


def lock_policy(*, to_change: bool = False) -> None:
    """Workers' writes share this lock and a change of level excludes them, so no call starts under the old level
    once the change has returned."""
    _lock("pg_advisory_xact_lock" if to_change else "pg_advisory_xact_lock_shared", _POLICY)


def wait_at_most(seconds: float) -> None:
    """For any lock from here on. Then the statement fails with an error that `timed_out` knows."""
    if connection.vendor == "postgresql":
        prepared.execute(f"SET LOCAL lock_timeout = {round(seconds * 1000)}")


def timed_out(error: BaseException) -> bool:
    return isinstance(error.__cause__, LockNotAvailable)


# One for all providers and one for all quotas: a transaction serves many tasks, and would lock rows in any order.


def lock_pacing() -> None:
    _lock("pg_advisory_xact_lock", _PACING)


def lock_quotas() -> None:
    _lock("pg_advisory_xact_lock", _QUOTAS)


@batch.once
def _lock(function: str, key: int) -> None:
    if connection.vendor == "postgresql":
        prepared.execute(f"SELECT {function}({key})")
