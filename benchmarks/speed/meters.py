"""Readings of processes and of a database."""

import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from psycopg import sql

_ROW_HEADER = 28  # With its pointer in the page.
_COLUMNS = """
    SELECT nspname::text, relname::text, array_agg(attname::text)
    FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relkind IN ('r', 'm') AND relpersistence <> 't' AND attnum > 0 AND NOT attisdropped
        AND (nspname NOT IN ('pg_catalog', 'information_schema') OR relname = 'pg_largeobject')
    GROUP BY 1, 2
"""


def descendants(pid):
    return sorted(child.pid for child in psutil.Process(pid).children(recursive=True))


def own_cpu(pid):
    """Seconds of a process and of the children that it has waited for.

    Its own come from the clock that `clock_getcpuclockid` would name, which counts nanoseconds and includes ended
    threads. Only the children's are in ticks, and the kernel rounds their sum, not each one.
    """
    times = psutil.Process(pid).cpu_times()
    return time.clock_gettime(~pid << 3 | 2) + times.children_user + times.children_system


def tree_cpu(pid):
    """Seconds of a process and of its descendants, living or not."""
    while True:
        # One that ends during the reading would count twice, or not at all.
        below = descendants(pid)
        with suppress(psutil.NoSuchProcess, OSError):
            seconds = sum(map(own_cpu, [pid, *below]))
            if below == descendants(pid):
                return seconds


def status(name, *pids):
    """A figure of /proc/PID/status, summed. Memory is in kB."""
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def stored_bytes(connection):
    """For each table: its live rows as they are stored, compressed or in TOAST. Indexes are left out."""
    sizes = Counter()
    for schema, table, columns in connection.execute(_COLUMNS).fetchall():
        # The size of a whole row would be that of its values uncompressed.
        values = (sql.SQL("coalesce(pg_column_size({}), 0)").format(sql.Identifier(name)) for name in columns)
        query = sql.SQL("SELECT coalesce(sum({} + {}), 0) FROM ONLY {}").format(
            _ROW_HEADER, sql.SQL(" + ").join(values), sql.Identifier(schema, table)
        )
        (sizes[table],) = connection.execute(query).fetchone()
    return sizes


@contextmanager
def growth(read):
    """Yields a Counter, which at the end holds how much each figure of `read()` has changed."""
    before, change = read(), Counter()
    yield change
    change.update(read())
    change.subtract(before)
