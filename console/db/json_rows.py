"""PostgreSQL statements that take all their rows as one JSON array, so that one plan serves any number of rows."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

from django.db import connection
from django.db.models import Model
from pydantic_core import to_json

_INSERT = re.compile(
    r"\s*INSERT INTO (?P<table>\w+) \((?P<names>[^)]+)\)\s+VALUES \([%s, ]+\)\s+"
    r"(?P<rest>ON CONFLICT \((?P<key>[^)]+)\)[^;]+);?\s*"
)


@cache
def columns(model: type[Model], *, with_id: bool) -> tuple[str, ...]:
    """Return the names of the columns, which are also those of the attributes."""
    return tuple(field.attname for field in model._meta.concrete_fields if with_id or not field.primary_key)


def encode(row: Model, names: Iterable[str]) -> bytes:
    loaded = vars(row)
    return _as_json((name, loaded[name] if name in loaded else getattr(row, name)) for name in names)


def _as_json(values: Iterable[tuple[str, Any]]) -> bytes:
    return to_json(
        {name: f"\\x{value.hex()}" if type(value) in (bytes, memoryview) else value for name, value in values}
    )


@lru_cache(maxsize=500)
def together(statements: tuple[str, ...]) -> str:
    return f"WITH {', '.join(f'part{n} AS ({each})' for n, each in enumerate(statements))} SELECT"


@dataclass(frozen=True)
class BulkInsert:
    table: str
    statement: str
    names: list[str]
    key_of: Callable[[Sequence[Any]], Hashable]

    def encode(self, row: Sequence[Any]) -> bytes:
        values = (getattr(each, "obj", each) for each in row)  # That of psycopg's `Jsonb`.
        return _as_json(zip(self.names, values, strict=True))


@cache
def bulk_insert(statement: str) -> BulkInsert:
    """Rewrite a statement that inserts one row."""
    match = _INSERT.fullmatch(statement)
    assert match, statement
    table, names = match["table"], re.findall(r"\w+", match["names"])
    key = itemgetter(*map(names.index, re.findall(r"\w+", match["key"])))
    listed, rows = match["names"], f"jsonb_populate_recordset(NULL::{table}, %s::jsonb)"
    rewritten = (
        f"INSERT INTO {table} ({listed}) SELECT {listed} FROM {rows} {' '.join(match['rest'].split())}"
    )
    return BulkInsert(table, rewritten, names, lambda row: (table, key(row)))


@cache
def insert_statement(model: type[Model], names: tuple[str, ...]) -> str:
    table, listed = model._meta.db_table, ", ".join(f'"{name}"' for name in names)
    rows = f'jsonb_populate_recordset(NULL::"{table}", %s::jsonb)'
    return f'INSERT INTO "{table}" ({listed}) SELECT {listed} FROM {rows}'


@lru_cache(maxsize=500)
def update_statement(model: type[Model], names: frozenset[str]) -> str:
    """Each row sets only those of the columns that it names."""
    table, key = model._meta.db_table, model._meta.pk.attname
    fields = [field for field in model._meta.concrete_fields if field.attname in names]
    changes = ", ".join(
        f'''"{name}" = CASE WHEN given ? '{name}' THEN changed."{name}" ELSE kept."{name}" END'''
        for name in (field.attname for field in fields)
    )
    types = ", ".join(f'"{field.attname}" {field.db_type(connection)}' for field in (model._meta.pk, *fields))
    # The test of the type is always true. It makes the planner expect one row, and so use the index.
    return (
        f'UPDATE "{table}" kept SET {changes} FROM jsonb_array_elements(%s::jsonb) given, '
        f"jsonb_to_record(given) changed({types}) "
        f"WHERE kept.{key} = changed.{key} AND jsonb_typeof(given) = 'object'"
    )
