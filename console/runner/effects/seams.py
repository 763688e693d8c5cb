"""Installs the wrappers. Only a project's runner does: in a worker, these libraries serve the console itself."""

import sys
from importlib import import_module
from pathlib import Path

from ...protocol.records import Source, TouchRecord
from ..connection import Connection
from ..loading.discovery import UserCode
from ..wrapping import when_imported
from . import callers, direct_calls, files, sql, touches
from .commands import asynchronous, blocking

# What a node does through these passes no gate.
_UNGOVERNED_CLIENTS = (
    *("aiosmtplib", "asyncpg", "asyncssh", "confluent_kafka", "curl_cffi", "duckdb", "grpc", "kafka"),
    *("MySQLdb", "neo4j", "paramiko", "pika", "playwright", "psycopg2", "pycurl", "pymongo", "pymysql"),
    *("pyodbc", "redis"),
)
_ADAPTERS = {
    "httpx": "http.httpx_client",
    "httpx2": "http.httpx_client",
    "http.client": "http.standard_client",
    "urllib3": "http.urllib3_client",
    "aiohttp": "http.aiohttp_client",
}


def install(connection: Connection, folders: list[Path]) -> None:
    direct_calls.set_connection(connection)
    callers.set_project(UserCode(*folders))
    for library, adapter in _ADAPTERS.items():
        when_imported(library, import_module(f".{adapter}", __package__).install)
    when_imported("smtplib", lambda _: import_module(".mail", __package__).install())
    blocking.install()
    asynchronous.install()
    sql.install()
    files.install(folders)


def outside_the_gates() -> list[TouchRecord]:
    """Return what the project has done, and which clients it has loaded, by the time that its graphs are built."""
    loaded = (name for name in _UNGOVERNED_CLIENTS if name in sys.modules)
    clients = [
        TouchRecord(Source.OUTSIDE, "loaded by the project", f"client {name}", True) for name in loaded
    ]
    return [*touches.of_no_task, *clients]
