"""Transactions that a frozen process cannot keep open."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

from console import db
from console.db.locks import SHORT_TRANSACTION
from console.db.settings_cache import MARK_SQL


@contextmanager
def short_transaction() -> Iterator[str | None]:
    """A transaction whose locks PostgreSQL releases if this process freezes inside it. Yields the settings' mark."""
    with transaction.atomic():
        is_postgres = connection.vendor == "postgresql"
        yield db.execute(f"SELECT {MARK_SQL}, {make_short_sql()}")[0][0] if is_postgres else None


def make_short_sql() -> str:
    """The columns of a SELECT that makes its transaction a short one."""
    # Per transaction, not per session, so that it also holds behind PgBouncer.
    # The shared lock holds up nobody. It is how `end_frozen_transactions` knows the transaction.
    return (
        f"set_config('idle_in_transaction_session_timeout', '{_idle_timeout_ms()}', true), "
        f"pg_advisory_xact_lock_shared({SHORT_TRANSACTION})"
    )


@contextmanager
def short_unless_nested() -> Iterator[None]:
    """For what a command may also do inside a transaction of its own, which can take long."""
    with transaction.atomic() if connection.in_atomic_block else short_transaction():
        yield


def end_frozen_transactions() -> None:
    """Terminate the short transactions that have waited too long for their client.

    The idle timeout misses a client that is frozen inside a pipeline, which counts as active, or just after one,
    whose last message stops the timer.
    """
    if connection.vendor == "postgresql":
        db.execute(
            f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = current_user AND state <> 'idle'
            AND wait_event_type = 'Client' AND state_change < now() - interval '{_idle_timeout_ms()} ms'
            AND pid IN (
                SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = 0 AND objid = {SHORT_TRANSACTION}
            )"""
        )


def _idle_timeout_ms() -> int:
    return int(max(settings.LEASE_SECONDS / 3, 2) * 1000)
