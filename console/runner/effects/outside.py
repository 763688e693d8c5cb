"""Notices connections, processes and clients that pass no gate, so that people can be told."""

import asyncio
import sys
from collections.abc import Callable
from typing import Any

from ...protocol.records import Source, TouchRecord
from ..wrapping import wrap
from . import touches
from .callers import find_actor, is_called_by

EVENTS = ("socket.connect", "os.fork", "os.forkpty", "os.exec", "os.posix_spawn")
_GOVERNED_CLIENTS = (
    *("http.client", "urllib3", "httpcore", "httpcore2", "aiohappyeyeballs", "anyio", "asyncio"),
    *("smtplib", "subprocess"),
)
_UNGOVERNED_CLIENTS = (
    *("aiosmtplib", "asyncpg", "asyncssh", "confluent_kafka", "curl_cffi", "duckdb", "grpc", "kafka"),
    *("MySQLdb", "neo4j", "paramiko", "pika", "playwright", "psycopg2", "pycurl", "pymongo", "pymysql"),
    *("pyodbc", "redis"),
)


def on_event(event: str, args: tuple[Any, ...]) -> None:
    if not is_called_by(*_GOVERNED_CLIENTS) and (caller := find_actor()):
        address = args[1] if event == "socket.connect" else None
        place = ":".join(map(str, address[:2])) if isinstance(address, tuple) else address
        caller.note_ungoverned(f"connection to {place}" if address else f"process by {event}")


def _open_connection(
    original: Callable[..., Any], /, host: Any = None, port: Any = None, **options: Any
) -> Any:
    if host and (caller := find_actor()):
        caller.note_ungoverned(f"connection to {host}:{port}")
    return original(host, port, **options)


def so_far() -> list[TouchRecord]:
    """Return what the project has done in no task, and which clients it has loaded."""
    loaded = (name for name in _UNGOVERNED_CLIENTS if name in sys.modules)
    clients = [
        TouchRecord(Source.OUTSIDE, "loaded by the project", f"client {name}", True) for name in loaded
    ]
    return [*touches.of_no_task, *clients]


def install() -> None:
    wrap(asyncio, "open_connection", _open_connection)  # On uvloop it raises no audit event.
