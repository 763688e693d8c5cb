"""Queries that are compiled once, for the few that every call of every task makes.

The ORM takes several times longer to write a query than the database takes to run it, and PostgreSQL longer to
plan it. Use these where a profile says so, and the ORM everywhere else.
"""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import connections, models
from django.db.models import Expression, Model, QuerySet
from django.db.models.query import get_related_populators

from console.db.batching import Select
from console.db.cursors import execute

M = TypeVar("M", bound=Model)


class Param(Expression):
    """A placeholder for a value that is passed when the query runs."""

    def __init__(self, name: str) -> None:
        super().__init__(models.Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class UUIDList(Expression):
    """A placeholder for a list of UUIDs that is passed when the query runs: `pk__in=UUIDList(ids)`."""

    def __init__(self, param: Param) -> None:
        super().__init__(models.UUIDField())
        self.param = param

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        return "(SELECT value FROM json_each(%s))", [self.param]

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        # The test is always true. It makes the planner expect one row, and so use the index.
        return "(SELECT value::uuid FROM json_array_elements_text(%s::json) WHERE length(value) = 32)", [
            self.param
        ]


class Prepared(Generic[M]):
    """Decorates a function that returns a queryset. Positional arguments shape the SQL; keywords are values."""

    def __init__(self, build: Callable[..., QuerySet[M, Any]]) -> None:
        self._build = build
        self._compiled: dict[Any, tuple[Any, str, list[str], Any]] = {}

    def rows(self, *shape: Any, **values: Any) -> list[Any]:
        """Return tuples, for a `values_list` query."""
        return self._run(shape, values)[1]

    def row(self, *shape: Any, **values: Any) -> Any:
        """Return the first tuple, or None."""
        return next(iter(self.rows(*shape, **values)), None)

    def all(self, *shape: Any, **values: Any) -> list[M]:
        compiler, rows = self._run(shape, values)
        info, select = compiler.klass_info, compiler.select
        own = slice(info["select_fields"][0], info["select_fields"][-1] + 1)
        names = [column[0].target.attname for column in select[own]] if rows else []
        found = [info["model"].from_db("default", names, row[own]) for row in rows]
        for made, row in zip(found, rows, strict=True):
            for related in compiler.related:
                related.populate(row, made)
            for name, position in compiler.annotation_col_map.items():
                setattr(made, name, row[position])
        return found

    def first(self, *shape: Any, **values: Any) -> M | None:
        return next(iter(self.all(*shape, **values)), None)

    def _run(self, shape: tuple[Any, ...], values: dict[str, Any]) -> tuple[Any, list[Sequence[Any]]]:
        database = connections["default"]
        if (key := (database.vendor, *shape)) not in self._compiled:
            param = {name: Param(name) for name in values}
            self._compiled[key] = _compile(self._build(*shape, **param), database)
        compiler, sql, names, converters = self._compiled[key]
        rows = execute(sql, *(_adapt(values[name], database) for name in names))
        return compiler, list(compiler.apply_converters(rows, converters)) if converters else rows


def _compile(queryset: QuerySet[Any, Any], database: Any) -> tuple[Any, str, list[str], Any]:
    compiler: Any = queryset.query.get_compiler("default")
    sql, params = compiler.as_sql()
    # Constants go into the text, or else a kept plan could not use a partial index.
    quote = database.schema_editor().quote_value
    parts = tuple("%s" if isinstance(one, Param) else quote(one).replace("%", "%%") for one in params)
    if compiler.klass_info:
        compiler.related = get_related_populators(compiler.klass_info, compiler.select, "default")  # type: ignore[call-arg]
    converters = compiler.get_converters([column[0] for column in compiler.select[: compiler.col_count]])
    names = [one.name for one in params if isinstance(one, Param)]
    return compiler, Select(sql.replace("%%", "%%%%") % parts), names, converters


def _adapt(value: Any, database: Any) -> Any:
    if isinstance(value, list):
        return json.dumps([one.hex for one in value])
    if isinstance(value, UUID) and database.vendor != "postgresql":
        return value.hex
    return database.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
