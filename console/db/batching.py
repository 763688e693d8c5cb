"""Makes one transaction cheap for many tasks: what they all read is read once, and their rows go out together.

On PostgreSQL a batch buffers its writes, and sends them before any other query, so a transaction still reads what
it wrote. Outside a batch, and on SQLite, which has no round trips to save, each write goes through the ORM at once.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, cast

from django.db import connections
from django.db.models import JSONField, Model

from console.db import json_rows
from console.db.cursors import binding_cursor, execute

F = TypeVar("F", bound=Callable[..., Any])


class Batch:
    def __init__(self) -> None:
        self.database = connections["default"]
        self.size = 1  # How many tasks it serves, and so how many ids it draws at a time.
        self._depth = len(self.database.savepoint_ids)
        self._results: dict[Hashable, Any] = {}
        self._flush_before_queries = True
        self._rows: dict[str, list[bytes]] = defaultdict(list)  # As JSON, by statement.
        self._keys: set[Hashable] = set()  # Of those rows.
        self._parameters: dict[str, list[Any]] = defaultdict(list)  # For `execute_many`, by statement.
        self._ids: dict[str, list[int]] = {}  # Drawn and not yet used, by table.

    @property
    def buffers(self) -> bool:
        """Not inside a savepoint, whose rollback must undo its writes."""
        return self.database.vendor == "postgresql" and len(self.database.savepoint_ids) == self._depth

    def add_row(self, statement: str, row: Model, columns: Iterable[str]) -> None:
        if row.pk is not None:
            if (key := (type(row), row.pk)) in self._keys:
                self.flush()  # One statement cannot change a row twice.
            self._keys.add(key)
        self._rows[statement].append(json_rows.encode(row, columns))

    def add_parameters(self, statement: str, rows: Iterable[Any]) -> None:
        self._parameters[statement].extend(rows)

    def flush(self) -> None:
        rows, parameters = sorted(self._rows.items()), list(self._parameters.items())
        self._rows, self._keys, self._parameters = defaultdict(list), set(), defaultdict(list)
        if rows:
            parts = ", ".join(f"part{n} AS ({statement})" for n, (statement, _) in enumerate(rows))
            execute(f"WITH {parts} SELECT", *(f"[{b','.join(each).decode()}]" for _, each in rows))
        for statement, values in parameters:
            _execute_many(statement, values)

    def next_id(self, table: str) -> int:
        if not self._ids.get(table):
            with self._without_flushing():
                drawn = execute(
                    f"SELECT nextval('{table}_id_seq') FROM generate_series(1, %s::int)", self.size
                )
            self._ids[table] = [pk for (pk,) in drawn]
        return self._ids[table].pop(0)

    def cached(self, read: Callable[..., Any], args: tuple[Hashable, ...]) -> Any:
        if (key := (read, args)) not in self._results:
            with self._without_flushing():
                self._results[key] = read(*args)
        return self._results[key]

    def before_query(self, run: Callable[..., Any], *query: Any) -> Any:
        if self._flush_before_queries:
            self.flush()
            self._ids.clear()  # The query may insert a row, and ids must rise in the order of insertion.
        return run(*query)

    @contextmanager
    def _without_flushing(self) -> Iterator[None]:
        before, self._flush_before_queries = self._flush_before_queries, False
        try:
            yield
        finally:
            self._flush_before_queries = before


class _Current(threading.local):
    batch: Batch | None = None


_current = _Current()


@contextmanager
def batch() -> Iterator[Batch]:
    """Use it inside a transaction."""
    outer, _current.batch = _current.batch, (new := Batch())
    try:
        with new.database.execute_wrapper(new.before_query):
            yield new
            new.flush()
    finally:
        _current.batch = outer


def once_per_batch(read: F) -> F:
    """Cache a query's result for the batch. It does not see buffered rows, so use it for settings and locks."""

    @wraps(read)
    def cached(*args: Hashable) -> Any:
        return _current.batch.cached(read, args) if _current.batch else read(*args)

    return cast("F", cached)


def insert(row: Model, *, needs_id: bool = False) -> None:
    """A buffered row gets no automatic id, unless it `needs_id`."""
    if (current := _buffering()) is None:
        return row.save(force_insert=True)
    if needs_id:
        row.pk = current.next_id(row._meta.db_table)
    columns = json_rows.columns(type(row), with_id=row.pk is not None)
    current.add_row(json_rows.insert_statement(type(row), columns), row, columns)
    row._state.adding, row._state.db = False, "default"


def update(row: Model, columns: Collection[str]) -> None:
    if getattr(row, "redacted", False):
        raise RuntimeError(f"A redacted {row._meta.model_name} must not be saved over the true one.")
    if not columns:
        return
    if current := _buffering():
        current.add_row(json_rows.update_statement(type(row)), row, (*columns, "id"))
    else:
        type(row)._base_manager.filter(pk=row.pk).update(**{name: getattr(row, name) for name in columns})


def execute_many(statement: str, rows: Iterable[Any]) -> None:
    """A batch keeps the order of one statement's rows, but not the order between statements."""
    if current := _buffering():
        current.add_parameters(statement, rows)
    else:
        _execute_many(statement, rows)


@contextmanager
def saving_changes(rows: Collection[Model]) -> Iterator[None]:
    """On exit, update the columns that were assigned a new value or changed in place."""
    snapshots = [_snapshot(row) for row in rows]
    yield
    for row, before in zip(rows, snapshots, strict=True):
        update(row, [name for name, value in _snapshot(row).items() if value != before.get(name, ...)])


def _snapshot(row: Model) -> dict[str, Any]:
    """Return the columns that are loaded. JSON is kept as text, so that a later change in place shows."""
    loaded = vars(row)
    values = {name: loaded[name] for name in json_rows.columns(type(row), with_id=False) if name in loaded}
    return values | {name: repr(values[name]) for name in _json_columns(type(row)) if name in values}


@cache
def _json_columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields if isinstance(field, JSONField)]


def _buffering() -> Batch | None:
    return _current.batch if _current.batch and _current.batch.buffers else None


def _execute_many(statement: str, rows: Iterable[Any]) -> None:
    with binding_cursor() as cursor:
        cursor.executemany(statement, rows)
