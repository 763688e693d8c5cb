"""Notices SQL writes that go through sqlite3, aiosqlite, psycopg or SQLAlchemy."""

import os
import re
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...protocol.values import to_masked_json
from ..wrapping import Function, when_imported, wrap
from .callers import Caller, find_actor, find_caller, is_called_by
from .files import is_throwaway, top_folder
from .node_writes import abefore_write, before_write

_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(\$\w*\$).*?\1""", re.DOTALL)
_NO_WRITE = re.compile(
    r"(show|describe|desc|use|pragma|begin|start|commit|end|rollback|abort|savepoint|release|set|reset|discard"
    r"|fetch|move|close|listen|unlisten|deallocate|attach|detach|lock|copy\b.*\bto stdout"
    r"|explain\b(?!.*\banalyze\b))\b"
)
_QUERY = re.compile(r"(select|with|values|table|explain|declare)\b")
_WRITE_IN_QUERY = re.compile(r"\b(into|delete|(?<!for )(?<!key )update)\b")
_PASSWORD = re.compile(r"passw|secret|token|api_?key", re.IGNORECASE)
_MAX_SHOWN = 10_000  # Characters.


def is_write(sql: str) -> bool:
    """Whatever is not known to read counts. What a function does inside a SELECT cannot be told."""
    code = " ".join(_NOT_CODE.sub(" ", sql).lower().split())
    statements = filter(None, (each.lstrip("( ") for each in code.split(";")))
    return any(
        _WRITE_IN_QUERY.search(each) if _QUERY.match(each) else True
        for each in statements
        if not _NO_WRITE.match(each)
    )


def _write_in(connection: Any, sql: Any, parameters: Any) -> tuple[Caller, str, dict[str, Any]] | None:
    text = sql.decode(errors="replace") if isinstance(sql, bytes) else str(sql)
    if not (find_caller() and is_write(text) and (caller := find_actor())):
        return None
    database = _database_of(connection)
    details: dict[str, Any] = {"sql": text[:_MAX_SHOWN], "database": str(database)}
    # Values that go by position have no names by which a credential could be told from the others.
    if parameters and (isinstance(parameters, dict) or not _PASSWORD.search(text)):
        shown = to_masked_json(parameters) if isinstance(parameters, dict | list | tuple) else "…"
        details["parameters"] = shown if len(str(shown)) <= _MAX_SHOWN else f"{str(shown)[:_MAX_SHOWN]}…"
    return caller, f"SQL write in {top_folder(database) if isinstance(database, Path) else database}", details


def _database_of(connection: Any) -> Path | str:
    """Return the database's file, or its host and name."""
    if isinstance(connection, sqlite3.Connection):
        return getattr(connection, "data_file", "SQLite")
    if engine := getattr(connection, "engine", None):
        file = engine.dialect.name == "sqlite" and _data_file(engine.url.database)
        return file or "/".join(filter(None, (engine.url.host, engine.url.database)))
    return f"{connection.info.host}/{connection.info.dbname}"


def _check(connection: Any, sql: Any, parameters: Any = None) -> None:
    if write := _write_in(connection, sql, parameters):
        before_write(*write)


async def _acheck(connection: Any, sql: Any, parameters: Any = None) -> None:
    if write := _write_in(connection, sql, parameters):
        await abefore_write(*write)


# sqlite3. Its classes are written in C, so connections are made of a subclass.


def _data_file(database: Any) -> Path | None:
    """Return None for a database in memory, and for one that is thrown away."""
    name = os.fsdecode(database or "").removeprefix("file:")
    if not name or name.startswith(":memory:") or "mode=memory" in name:
        return None
    file = Path(os.path.realpath(name.partition("?")[0]))
    return None if is_throwaway(file) else file


@cache
def _watched(base: type) -> type:
    def checking(name: str) -> Function:
        def execute(self: Any, sql: Any, /, *parameters: Any) -> Any:
            if not is_called_by("aiosqlite"):
                _check(self if isinstance(self, sqlite3.Connection) else self.connection, sql, *parameters)
            cursor = self.cursor() if isinstance(self, sqlite3.Connection) else None
            if cursor and getattr(base, name) is getattr(sqlite3.Connection, name):
                # Its next statement is seen too.
                return getattr(sqlite3.Cursor, name)(cursor, sql, *parameters)
            return getattr(base, name)(self, sql, *parameters)

        return execute

    def cursor(self: Any, factory: Any = None) -> Any:
        if factory is None and base.cursor is not sqlite3.Connection.cursor:  # type: ignore[attr-defined]
            return base.cursor(self)  # type: ignore[attr-defined]
        made = factory or sqlite3.Cursor
        return base.cursor(self, _watched(made) if isinstance(made, type) else made)  # type: ignore[attr-defined]

    methods = {name: checking(name) for name in ("execute", "executemany", "executescript")}
    methods |= {"cursor": cursor} if issubclass(base, sqlite3.Connection) else {}
    return type(base.__name__, (base,), methods | {"__module__": base.__module__})


def _connect(original: Function, /, database: Any, *args: Any, **options: Any) -> Any:
    factory = options.get("factory", sqlite3.Connection)
    if not ((file := _data_file(database)) and len(args) < 5 and isinstance(factory, type)):
        return original(database, *args, **options)
    connection = original(database, *args, **options | {"factory": _watched(factory)})
    connection.data_file = file
    return connection


async def _queue_for_aiosqlite(
    original: Function, connection: Any, function: Any, /, *args: Any, **options: Any
) -> Any:
    """It runs each statement in the connection's own thread, which may serve several tasks."""
    if hasattr(connection._connection, "data_file") and "execute" in getattr(function, "__name__", ""):
        await _acheck(connection._connection, *args[:2])
    return await original(connection, function, *args, **options)


# psycopg


def _text_of(query: Any, cursor: Any) -> Any:
    parts = getattr(query, "strings", None)  # A template string.
    return query.as_string(cursor) if hasattr(query, "as_string") else "%s".join(parts) if parts else query


def _psycopg(original: Function, cursor: Any, /, query: Any = "", *args: Any, **options: Any) -> Any:
    query = options.pop("statement", query)
    _check(cursor.connection, _text_of(query, cursor), args[0] if args else options.get("params"))
    return original(cursor, query, *args, **options)


async def _apsycopg(original: Function, cursor: Any, /, query: Any, *args: Any, **options: Any) -> Any:
    await _acheck(cursor.connection, _text_of(query, cursor), args[0] if args else options.get("params"))
    return await original(cursor, query, *args, **options)


async def _astream(original: Function, cursor: Any, /, query: Any, *args: Any, **options: Any) -> Any:
    await _acheck(cursor.connection, _text_of(query, cursor), args[0] if args else options.get("params"))
    async for row in original(cursor, query, *args, **options):
        yield row


@asynccontextmanager
async def _acopy(
    original: Function, cursor: Any, /, statement: Any, *args: Any, **options: Any
) -> AsyncIterator[Any]:
    await _acheck(cursor.connection, _text_of(statement, cursor))
    async with original(cursor, statement, *args, **options) as copy:
        yield copy


def _install_psycopg(psycopg: Any) -> None:
    for name in ("execute", "executemany", "stream", "copy"):
        wrap(psycopg.Cursor, name, _psycopg)
    for name, wrapper in {
        "execute": _apsycopg,
        "executemany": _apsycopg,
        "stream": _astream,
        "copy": _acopy,
    }.items():
        wrap(psycopg.AsyncCursor, name, wrapper)


# SQLAlchemy, with any driver


def _before_execute(connection: Any, cursor: Any, statement: str, parameters: Any, *_: Any) -> None:
    is_scratch = connection.dialect.name == "sqlite" and not _data_file(connection.engine.url.database)
    if not is_scratch and (write := _write_in(connection, statement, parameters)):
        if connection.dialect.is_async:
            from sqlalchemy.util import await_only

            return await_only(abefore_write(*write))
        before_write(*write)
    return None


def _install_sqlalchemy(sqlalchemy: Any) -> None:
    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_cursor_execute", _before_execute)


def install() -> None:
    wrap(sqlite3, "connect", _connect)
    sqlite3.dbapi2.connect = sqlite3.connect
    when_imported("aiosqlite", lambda module: wrap(module.Connection, "_execute", _queue_for_aiosqlite))
    when_imported("psycopg", _install_psycopg)
    when_imported("sqlalchemy", _install_sqlalchemy)
