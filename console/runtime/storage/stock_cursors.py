"""The cursors that LangGraph's stock savers and stores are given in place of their own."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from operator import itemgetter
from typing import Any

import psycopg
from django.db import connection
from psycopg.rows import dict_row

from console.db import batch
from console.db.prepared import keep_plans
from console.models import Task
from console.runtime.run import Run

_INSERT = re.compile(
    r"\s*(INSERT INTO (\w+) \((.+?)\))\s+VALUES .+?(ON CONFLICT \((.+?)\).+?)[;\s]*", re.DOTALL
)


@contextmanager
def raw_cursor() -> Iterator[Any]:
    """A cursor of the kind that LangGraph's savers expect, in this thread's current transaction."""
    connection.ensure_connection()
    if connection.vendor == "postgresql":
        keep_plans(connection.connection)
        cursor = psycopg.Cursor(connection.connection, row_factory=dict_row)
        cursor.format = psycopg.pq.Format.BINARY
    else:
        cursor = connection.connection.cursor()
    try:
        yield cursor
    finally:
        cursor.close()


class Outbox:
    """Stands in for a cursor, and leaves each statement to the run's next transaction."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def execute(self, sql: str, params: Any) -> None:
        self.executemany(sql, [params])

    def executemany(self, sql: str, params: Any) -> None:
        self.run.enqueue(partial(_write, sql, list(params)))


def _write(sql: str, rows: list[Any], task: Task) -> None:
    if not (gathered := batch.current()).holds_back:
        with raw_cursor() as cursor:
            cursor.executemany(sql, rows)
        return
    table, names, statement, key_of = _for_json(sql)
    for values in rows:
        row = dict(zip(names, values, strict=True))
        if "blob" in row:
            row["blob"] = batch.bytea(row["blob"])
        else:
            row["checkpoint"], row["metadata"] = row["checkpoint"].obj, row["metadata"].obj
        gathered.add(table, statement, key_of(row), row)


@cache
def _for_json(sql: str) -> tuple[str, list[str], str, Callable[[Any], Any]]:
    """One of the PostgreSQL saver's inserts, made to take all its rows as JSON."""
    parts = _INSERT.fullmatch(sql)
    assert parts, sql
    head, table, names, tail, key = parts.groups()
    statement = f"{head} SELECT {names} FROM jsonb_populate_recordset(NULL::{table}, %s::jsonb) {tail}"
    return table, names.split(", "), statement, itemgetter(*key.split(", "))
