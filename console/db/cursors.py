"""Cursors on this thread's connection whose statements PostgreSQL plans only once."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from django.db import connections


def execute(sql: str, *values: Any) -> list[Sequence[Any]]:
    with binding_cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall() if _has_rows(cursor) else []


def _has_rows(cursor: Any) -> bool:
    """psycopg's `description` builds an object for each column."""
    return cursor.db.vendor != "postgresql" or bool(cursor.cursor.pgresult.nfields)


@contextmanager
def binding_cursor() -> Iterator[Any]:
    """Django's cursor, but the server binds the parameters, which lets it keep the plan."""
    database: Any = connections["default"]
    if database.vendor != "postgresql":
        with database.cursor() as cursor:
            yield cursor
        return
    from django.db.backends.postgresql.base import ServerBindingCursor

    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        _enable_prepared_statements(database.connection)
        raw = ServerBindingCursor(database.connection)  # type: ignore[call-arg]
        with database._prepare_cursor(raw) as cursor:
            yield cursor


def raw_cursor() -> closing[Any]:
    """The driver's own cursor, as LangGraph's savers and stores expect it. It does not flush a batch."""
    database = connections["default"]
    database.ensure_connection()
    if database.vendor != "postgresql":
        return closing(database.connection.cursor())
    import psycopg
    from psycopg.rows import dict_row

    _enable_prepared_statements(database.connection)
    cursor = psycopg.Cursor(database.connection, row_factory=dict_row)
    cursor.format = psycopg.pq.Format.BINARY
    return closing(cursor)


def _enable_prepared_statements(raw: Any) -> None:
    """Not if a pooler such as PgBouncer shares the server's connection with other clients."""
    if not hasattr(raw, "agentops_direct"):
        # A pooler makes up the process id that it announces.
        raw.agentops_direct = raw.execute("SELECT pg_backend_pid()").fetchone()[0] == raw.info.backend_pid
        if raw.agentops_direct:
            raw.prepare_threshold, raw.prepared_max = 1, 500
