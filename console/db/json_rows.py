"""PostgreSQL statements that take all their rows as one JSON array, so that one plan serves any number of rows."""

from collections.abc import Iterable
from functools import cache

from django.db.models import Model
from pydantic_core import to_json


@cache
def columns(model: type[Model], *, with_id: bool) -> tuple[str, ...]:
    """Return the names of the columns, which are also those of the attributes."""
    return tuple(field.attname for field in model._meta.concrete_fields if with_id or field.attname != "id")


def encode(row: Model, names: Iterable[str]) -> bytes:
    values = ((name, getattr(row, name)) for name in names)
    return to_json(
        {name: f"\\x{value.hex()}" if type(value) in (bytes, memoryview) else value for name, value in values}
    )


@cache
def insert_statement(model: type[Model], names: tuple[str, ...]) -> str:
    table, listed = model._meta.db_table, ", ".join(f'"{name}"' for name in names)
    rows = f'jsonb_populate_recordset(NULL::"{table}", %s::jsonb)'
    return f'INSERT INTO "{table}" ({listed}) SELECT {listed} FROM {rows}'


@cache
def update_statement(model: type[Model]) -> str:
    """Each row sets only the columns that it names."""
    table = model._meta.db_table
    changes = ", ".join(
        f'''"{name}" = CASE WHEN given ? '{name}' THEN changed."{name}" ELSE kept."{name}" END'''
        for name in columns(model, with_id=False)
    )
    # The test of the type is always true. It makes the planner expect one row, and so use the index.
    return (
        f'UPDATE "{table}" kept SET {changes} FROM jsonb_array_elements(%s::jsonb) given, '
        f'jsonb_populate_record(NULL::"{table}", given) changed '
        "WHERE kept.id = changed.id AND jsonb_typeof(given) = 'object'"
    )
