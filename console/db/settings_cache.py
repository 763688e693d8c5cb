"""Keeps what has been read of the settings until one of them changes.

On PostgreSQL, triggers on the tables of settings (agents, rules, levels, prices and the like) change a mark with each
commit. A transaction reads the mark along with its first statement, and reads the settings only if it is new.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Expression, TextField

from console.db.cursors import execute

T = TypeVar("T")

MARK_SQL = "console_settings_mark()"
_MAX_RESULTS = 10_000  # There is one for each end user's quota.


class Mark(Expression):
    """The mark as a column of another query."""

    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return MARK_SQL, []

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        return "NULL", []


class _Kept(threading.local):
    def __init__(self) -> None:
        self.mark: str | None = None
        self.results: dict[Hashable, Any] = {}


_kept = _Kept()


def results_at(mark: str | None) -> dict[Hashable, Any]:
    """Return this thread's results that still hold, to which the caller adds. Without a mark, none do."""
    if mark is None or mark != _kept.mark or len(_kept.results) > _MAX_RESULTS:
        _kept.mark, _kept.results = mark, {}
    return _kept.results


def unless_unchanged(read: Callable[[], T]) -> T:
    """For a periodic job, outside a transaction. `read` may read only settings."""
    mark = execute(f"SELECT {MARK_SQL}")[0][0] if connection.vendor == "postgresql" else None
    if read not in (results := results_at(mark)):
        results[read] = read()
    return results[read]
