"""Read-only connections for the SQL tools, each with its database's time limit."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from langchain_core.tools import ToolException

from console import vault
from console.errors import Invalid
from console.models import Database
from console.tools.database_urls import postgres_options

_MAX_VALUE_BYTES = 10_000_000


@contextmanager
def connect_read_only(database: Database) -> Iterator[Any]:
    try:
        with closing(
            _connect_sqlite(database) if database.file else _connect_postgres(database)
        ) as connection:
            yield connection
    except (sqlite3.Error, psycopg.Error, vault.UnreadableSecret, Invalid) as error:
        if isinstance(error, psycopg.errors.QueryCanceled) or str(error) == "interrupted":
            raise ToolException(f"The query was stopped after {database.seconds} s. Ask for less.") from error
        raise ToolException(f"{database}: {str(error).strip().partition(chr(10))[0][:500]}") from error


def _connect_sqlite(database: Database) -> sqlite3.Connection:
    deadline = time.monotonic() + database.seconds
    connection = sqlite3.connect(f"{Path(database.file).as_uri()}?mode=ro", database.seconds, uri=True)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
    return connection


def _connect_postgres(database: Database) -> psycopg.Connection[Any]:
    options = {"connect_timeout": 5, **postgres_options(vault.reveal(database.url))}
    connection = psycopg.connect(**options)
    connection.read_only = True
    # sqlglot writes strings for a server on which a backslash is an ordinary character.
    connection.execute(
        "SELECT set_config('statement_timeout', %s, true), set_config('standard_conforming_strings', 'on', true)",
        [f"{database.seconds}s"],
    )
    return connection
