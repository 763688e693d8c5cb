"""Locks that last until the transaction ends. On SQLite, the single writer has the same effect."""

from django.db import connection

from console.db.batching import once_per_batch
from console.db.cursors import execute

# The keys of all our advisory locks, so that none is used twice.
_POLICY, MIGRATION, _RATE_LIMITS, _QUOTAS, SHORT_TRANSACTION = range(0x41674F70, 0x41674F75)


# Workers' writes take this lock shared, so no call starts under the old level once a change has returned.
SHARE_POLICY_LOCK_SQL = f"pg_advisory_xact_lock_shared({_POLICY})"


def lock_policy() -> None:
    """For a change of level."""
    _lock(_POLICY)


def is_lock_timeout(error: BaseException) -> bool:
    from psycopg.errors import LockNotAvailable

    return isinstance(error.__cause__, LockNotAvailable)


# One lock for all providers and one for all quotas: a transaction serves many tasks, so it would take row
# locks in no fixed order.


def lock_rate_limits() -> None:
    _lock(_RATE_LIMITS)


def lock_quotas() -> None:
    _lock(_QUOTAS)


@once_per_batch
def _lock(key: int) -> None:
    if connection.vendor == "postgresql":
        execute(f"SELECT pg_advisory_xact_lock({key})")
