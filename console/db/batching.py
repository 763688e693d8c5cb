"""Makes one transaction cheap for many tasks: what they all read is read once, and their rows go out together.

On PostgreSQL a batch buffers its writes, and sends them before any query that could see them, so a transaction still
reads what it wrote. Outside a batch each write is sent at once. On SQLite, which has no round trips to save, the ORM
writes.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, cast

from django.db import connections
from django.db.models import JSONField, Model

from console.db import json_rows, settings_cache
from console.db.cursors import binding_cursor, execute

F = TypeVar("F", bound=Callable[..., Any])


class Select(str):
    """SQL that changes nothing, and names each table that it reads."""


class Batch:
    def __init__(self) -> None:
        self.database = connections["default"]
        self.size = 1  # How many tasks it serves, and so how many ids it draws at a time.
        self._depth = len(self.database.savepoint_ids)
        self._results: dict[Hashable, Any] = {}
        self.settings = self._results
        self._flush_before_queries = True
        self._inserts: dict[str, list[Any]] = defaultdict(list)  # Rows as JSON, by statement.
        self._updates: dict[type[Model], list[bytes]] = defaultdict(list)
        self._changed: dict[type[Model], set[str]] = defaultdict(set)  # The columns that those set.
        self._keys: set[Hashable] = set()  # Of all those rows.
        self._tables: set[str] = set()  # Likewise.
        self.ids: dict[str, list[int]] = {}  # Drawn and not yet used, by table.

    @property
    def buffers(self) -> bool:
        """Not inside a savepoint, whose rollback must undo its writes."""
        return self.database.vendor == "postgresql" and len(self.database.savepoint_ids) == self._depth

    def keep_settings(self, mark: str | None) -> None:
        """Reuse the settings that earlier batches have read. An outer transaction may have changed some."""
        if mark and not self._depth:
            self.settings = settings_cache.results_at(mark)

    def add_insert(self, table: str, statement: str, key: Hashable, row: bytes) -> None:
        self._reserve(table, key)
        self._inserts[statement].append(row)

    def add_update(self, row: Model, columns: Collection[str]) -> None:
        self._reserve(row._meta.db_table, (model := type(row), row.pk))
        self._updates[model].append(json_rows.encode(row, (*columns, row._meta.pk.attname)))
        self._changed[model].update(columns)

    def _reserve(self, table: str, key: Hashable) -> None:
        if key in self._keys:
            self.flush()  # One statement cannot change a row twice.
        self._tables.add(table)
        if key is not None:
            self._keys.add(key)

    def flush(self) -> None:
        if not (self._inserts or self._updates):
            return
        updates = (
            (json_rows.update_statement(model, frozenset(self._changed[model])), rows)
            for model, rows in self._updates.items()
        )
        statements, rows = zip(*sorted([*self._inserts.items(), *updates]), strict=True)
        for buffered in (self._inserts, self._updates, self._changed, self._keys, self._tables):
            buffered.clear()
        execute(json_rows.together(statements), *(f"[{b','.join(each).decode()}]" for each in rows))

    def next_id(self, table: str) -> int:
        if not self.ids.get(table):
            with self._without_flushing():
                drawn = execute(
                    f"SELECT nextval('{table}_id_seq') FROM generate_series(1, %s::int)", self.size
                )
            self.ids[table] = [pk for (pk,) in drawn]
        return self.ids[table].pop(0)

    def cached(self, read: Callable[..., Any], args: tuple[Hashable, ...], *, is_setting: bool) -> Any:
        results = self.settings if is_setting else self._results
        if (key := (read, args)) not in results:
            with self._without_flushing():
                results[key] = read(*args)
        return results[key]

    def before_query(self, run: Callable[..., Any], sql: str, *rest: Any) -> Any:
        is_unrelated = isinstance(sql, Select) and not any(table in sql for table in self._tables)
        if self._flush_before_queries and not is_unrelated:
            self.flush()
            self.ids.clear()  # The query may insert a row, and ids must rise in the order of insertion.
        return run(sql, *rest)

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
    except BaseException:
        new.settings.clear()  # It may have read its own changes.
        raise
    finally:
        _current.batch = outer


def keep_settings(mark: str | None) -> None:
    """For a caller that has read the mark along with a query of its own."""
    if _current.batch:
        _current.batch.keep_settings(mark)


def once_per_batch(read: F, *, is_setting: bool = False) -> F:
    """Cache a query's result for the batch. It does not see buffered rows."""

    @wraps(read)
    def cached(*args: Hashable) -> Any:
        return _current.batch.cached(read, args, is_setting=is_setting) if _current.batch else read(*args)

    return cast("F", cached)


def cached_setting(read: F) -> F:
    """Also keep the result for later batches. It may read only tables that change the mark of `settings_cache`."""
    return once_per_batch(read, is_setting=True)


def insert(row: Model, *, needs_id: bool = False) -> None:
    """On PostgreSQL a row gets no automatic id, unless it `needs_id`."""
    if (current := _buffering()) is None:
        return _alone(insert, row, needs_id=needs_id) if _is_postgres() else row.save(force_insert=True)
    if needs_id:
        row.pk = current.next_id(row._meta.db_table)
    columns = json_rows.columns(type(row), with_id=row.pk is not None)
    key = None if row.pk is None else (type(row), row.pk)
    statement = json_rows.insert_statement(type(row), columns)
    current.add_insert(row._meta.db_table, statement, key, json_rows.encode(row, columns))
    row._state.adding, row._state.db = False, "default"


def update(row: Model, columns: Collection[str] | None = None) -> None:
    """By default, all the columns that are loaded."""
    if getattr(row, "redacted", False):
        raise RuntimeError(f"A redacted {row._meta.model_name} must not be saved over the true one.")
    if columns is None:
        columns = vars(row).keys() & json_rows.columns(type(row), with_id=False)
    if not columns:
        return
    if current := _buffering():
        current.add_update(row, columns)
    elif _is_postgres():
        _alone(update, row, columns)
    else:
        type(row)._base_manager.filter(pk=row.pk).update(**{name: getattr(row, name) for name in columns})


def _alone(write: Callable[..., None], *args: Any, **options: Any) -> None:
    with batch():
        write(*args, **options)


def _is_postgres() -> bool:
    return connections["default"].vendor == "postgresql"


def insert_many(statement: str, rows: Iterable[Sequence[Any]]) -> None:
    """Takes an `INSERT … VALUES … ON CONFLICT (…)`. A batch keeps the order only of rows that conflict."""
    if current := _buffering():
        bulk = json_rows.bulk_insert(statement)
        for row in rows:
            current.add_insert(bulk.table, bulk.statement, bulk.key_of(row), bulk.encode(row))
    else:
        with binding_cursor() as cursor:
            cursor.executemany(statement, rows)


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
