"""Queries that are compiled once, for the few that every call of every task makes.

The ORM takes several times longer to write a query than the database takes to run it, and PostgreSQL longer to
plan it. Use these where a profile says so, and the ORM everywhere else.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import connections, models
from django.db.models import Expression, Model, QuerySet
from django.db.models.query import get_related_populators

M = TypeVar("M", bound=Model)


class Given(Expression):
    """Stands for a value that is given when the query runs."""

    def __init__(self, name: str) -> None:
        super().__init__(models.Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class Among(Expression):
    """Stands for a list of UUIDs that is given when the query runs: `pk__in=Among(ids)`."""

    def __init__(self, given: Given) -> None:
        super().__init__(models.UUIDField())
        self.given = given

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        return "(SELECT value FROM json_each(%s))", [self.given]

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        # The test is always true. It makes the planner expect one row, and so use the index.
        return "(SELECT value::uuid FROM json_array_elements_text(%s::json) WHERE length(value) = 32)", [
            self.given
        ]


class Prepared(Generic[M]):
    """Decorates a function that returns a queryset. Positional arguments shape the SQL; keywords are values."""

    def __init__(self, build: Callable[..., QuerySet[M, Any]]) -> None:
        self._build = build
        self._compiled: dict[Any, tuple[Any, str, list[str], Any]] = {}

    def rows(self, *shape: Any, **values: Any) -> list[Any]:
        """The columns in the order of the SQL, as `values_list` names them."""
        return self._run(shape, values)[1]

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
            given = {name: Given(name) for name in values}
            self._compiled[key] = _compile(self._build(*shape, **given), database)
        compiler, sql, names, converters = self._compiled[key]
        with _cursor(database) as cursor:
            cursor.execute(sql, [_adapted(values[name], database) for name in names])
            rows = cursor.fetchall()
        return compiler, list(compiler.apply_converters(rows, converters)) if converters else rows


def execute(sql: str, *values: Any) -> list[Sequence[Any]]:
    with _cursor(connections["default"]) as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall() if cursor.description else []


def keep_plans(raw: Any) -> None:
    """Let this psycopg connection prepare statements, unless a pooler such as PgBouncer shares its server."""
    if not hasattr(raw, "agentops_direct"):
        # A pooler makes up the process id that it announces.
        raw.agentops_direct = raw.execute("SELECT pg_backend_pid()").fetchone()[0] == raw.info.backend_pid
        if raw.agentops_direct:
            raw.prepare_threshold, raw.prepared_max = 1, 250


def _compile(queryset: QuerySet[Any, Any], database: Any) -> tuple[Any, str, list[str], Any]:
    compiler: Any = queryset.query.get_compiler("default")
    sql, params = compiler.as_sql()
    # Constants go into the text, or else a kept plan could not use a partial index.
    quote = database.schema_editor().quote_value
    parts = tuple("%s" if isinstance(one, Given) else quote(one).replace("%", "%%") for one in params)
    if compiler.klass_info:
        compiler.related = get_related_populators(compiler.klass_info, compiler.select, "default")  # type: ignore[call-arg]
    converters = compiler.get_converters([column[0] for column in compiler.select[: compiler.col_count]])
    names = [one.name for one in params if isinstance(one, Given)]
    return compiler, sql.replace("%%", "%%%%") % parts, names, converters


@contextmanager
def _cursor(database: Any) -> Iterator[Any]:
    if database.vendor != "postgresql":
        with database.cursor() as cursor:
            yield cursor
        return
    from django.db.backends.postgresql.base import ServerBindingCursor

    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        keep_plans(database.connection)
        raw = ServerBindingCursor(database.connection)  # type: ignore[call-arg]
        with database._prepare_cursor(raw) as cursor:
            yield cursor


def _adapted(value: Any, database: Any) -> Any:
    if isinstance(value, list):
        return json.dumps([one.hex for one in value])
    if isinstance(value, UUID) and database.vendor != "postgresql":
        return value.hex
    return database.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
