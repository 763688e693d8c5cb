"""Makes one transaction cheap for many tasks: what they all read is read once, and their rows go out together.

On PostgreSQL, rows are held back and then sent as JSON in a single statement. Any query that names a table with
such rows sends them first, so a transaction still reads what it wrote. SQLite has no round trips to save, and
writes at once. No signals are sent.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, cast

from django.db import connections
from django.db.models import BinaryField, Model
from pydantic_core import to_json

from console.db import prepared

F = TypeVar("F", bound=Callable[..., Any])
Row = dict[str, Any]


class Batch:
    def __init__(self) -> None:
        self.database = connections["default"]
        self.holds_back = self.database.vendor == "postgresql"
        self.size = 1  # How many tasks it serves.
        self.read: dict[Hashable, Any] = {}
        self._rows: dict[str, list[Row]] = {}  # By statement.
        self._keys: dict[str, set[Hashable]] = {}  # By table.
        self._ids: dict[str, list[int]] = {}

    def add(self, table: str, statement: str, key: Hashable, row: Row) -> None:
        """`statement` takes its rows as one JSON array. A `key` of None names no row that could come again."""
        if key is not None and key in self._keys.get(table, ()):
            self.send()  # One statement cannot change a row twice.
        self._keys.setdefault(table, set()).add(key)
        self._rows.setdefault(statement, []).append(row)

    def send(self) -> None:
        rows, self._rows, self._keys = sorted(self._rows.items()), {}, {}
        if rows:
            parts = ", ".join(f"part{n} AS ({statement})" for n, (statement, _) in enumerate(rows))
            prepared.execute(f"WITH {parts} SELECT", *(to_json(each).decode() for _, each in rows))

    def next_id(self, table: str) -> int:
        if not self._ids.get(table):
            sql = f"SELECT nextval('{table}_id_seq') FROM generate_series(1, %s::int)"
            self._ids[table] = [pk for (pk,) in prepared.execute(sql, self.size)]
        return self._ids[table].pop(0)

    def before_query(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if sql.startswith("ROLLBACK"):
            self._rows, self._keys = {}, {}
        elif sql.startswith("SAVEPOINT") or any(
            f'"{table}"' in sql or f" {table} " in sql for table in self._keys
        ):
            self.send()
        if sql.startswith("INSERT"):
            self._ids.clear()  # So that ids rise in the order in which rows were made.
        return execute(sql, *rest)


class _Current(threading.local):
    batch: Batch | None = None


_current = _Current()


@contextmanager
def gathering() -> Iterator[Batch]:
    """Use it inside a transaction."""
    outer, batch = _current.batch, Batch()
    if outer:
        outer.send()
    _current.batch = batch
    try:
        with batch.database.execute_wrapper(batch.before_query):
            yield batch
            batch.send()
    finally:
        _current.batch = outer


def current() -> Batch:
    assert _current.batch is not None
    return _current.batch


def once(read: F) -> F:
    """Within a gathering, the same arguments get the first result again."""

    @wraps(read)
    def remembering(*args: Hashable) -> Any:
        if (batch := _current.batch) is None:
            return read(*args)
        if (key := (read, args)) not in batch.read:
            batch.read[key] = read(*args)
        return batch.read[key]

    return cast("F", remembering)


def insert(row: Model, *, needs_id: bool = False) -> None:
    batch, meta = _current.batch, row._meta
    if batch and batch.holds_back:
        if needs_id:
            row.pk = batch.next_id(meta.db_table)
        names = _names(meta, with_id=row.pk is not None)
        batch.add(meta.db_table, _insert_from_json(meta, names), row.pk, _as_json(row, names))
    else:
        names = _names(meta, with_id=not meta.auto_field)
        ((pk,),) = prepared.execute(_insert(meta, names), *_as_parameters(row, names))
        row.pk = pk if meta.auto_field else row.pk
    row._state.adding, row._state.db = False, "default"


def update(row: Model, names: Iterable[str]) -> None:
    batch, meta, names = _current.batch, row._meta, (*names, "id")
    if getattr(row, "redacted", False):
        raise RuntimeError(f"A redacted {meta.model_name} must not be saved over the true one.")
    if len(names) == 1:
        return
    if batch and batch.holds_back:
        batch.add(meta.db_table, _update_from_json(meta), row.pk, _as_json(row, names))
    else:
        columns = ", ".join(f'"{name}" = %s' for name in names[:-1])
        prepared.execute(
            f'UPDATE "{meta.db_table}" SET {columns} WHERE "id" = %s', *_as_parameters(row, names)
        )


def save(row: Model) -> None:
    """Update every column."""
    update(row, _names(row._meta, with_id=False))


def bytea(data: bytes | memoryview | None) -> str | None:
    return None if data is None else f"\\x{data.hex()}"


@cache
def columns(meta: Any) -> dict[str, Any]:
    """A model's fields by the names of their columns, which are also the names of their attributes."""
    return {field.column: field for field in meta.concrete_fields}


@cache
def _names(meta: Any, *, with_id: bool) -> tuple[str, ...]:
    return tuple(name for name in columns(meta) if with_id or name != "id")


@cache
def _binary(meta: Any) -> list[str]:
    return [name for name, field in columns(meta).items() if isinstance(field, BinaryField)]


def _as_json(row: Model, names: tuple[str, ...]) -> Row:
    values = vars(row)
    data = {name: values[name] for name in names}
    for name in _binary(row._meta):
        if name in data:
            data[name] = bytea(data[name])
    return data


def _as_parameters(row: Model, names: tuple[str, ...]) -> list[Any]:
    database, fields = connections["default"], columns(row._meta)
    return [fields[name].get_db_prep_save(getattr(row, name), database) for name in names]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@cache
def _insert(meta: Any, names: tuple[str, ...]) -> str:
    places = ", ".join(["%s"] * len(names))
    return f'INSERT INTO "{meta.db_table}" ({_listed(names)}) VALUES ({places}) RETURNING "id"'


@cache
def _insert_from_json(meta: Any, names: tuple[str, ...]) -> str:
    rows = f'jsonb_populate_recordset(NULL::"{meta.db_table}", %s::jsonb)'
    return f'INSERT INTO "{meta.db_table}" ({_listed(names)}) SELECT {_listed(names)} FROM {rows}'


@cache
def _update_from_json(meta: Any) -> str:
    """The test of the type is always true. It makes the planner expect one row, and so use the index."""
    changes = ", ".join(
        f'''"{name}" = CASE WHEN given ? '{name}' THEN changed."{name}" ELSE kept."{name}" END'''
        for name in _names(meta, with_id=False)
    )
    return (
        f'UPDATE "{meta.db_table}" kept SET {changes} FROM jsonb_array_elements(%s::jsonb) given, '
        f'jsonb_populate_record(NULL::"{meta.db_table}", given) changed '
        "WHERE kept.id = changed.id AND jsonb_typeof(given) = 'object'"
    )
