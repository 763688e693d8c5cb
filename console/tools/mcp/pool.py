"""This process's connections, one for each server."""

import os
import threading
import time
from concurrent.futures import Future, wait
from typing import Any

from console.actions.agents.mcp_servers import record_probe
from console.actions.tasks.heartbeats import host_prefix
from console.models import McpServer
from console.tools.mcp.connection import Connection, submit

PROBE_SECONDS = 30

_lock = threading.Lock()
_connections: dict[str, Connection] = {}
_probes: dict[Connection, Future[dict[str, Any] | str]] = {}
_probed_at: dict[Connection, float] = {}


def connection_to(server: McpServer) -> Connection:
    with _lock:
        existing = _connections.get(server.name)
        if existing and (existing.server.pk, existing.server.connection) == (server.pk, server.connection):
            return existing
        if existing:
            submit(existing.close_when_idle())
        created = _connections[server.name] = Connection(server)
        return created


def current(name: str) -> Connection | None:
    return _connections.get(name)


def close_all() -> None:
    """Call before exit: a stdio server runs in its own session, and may not exit when its input closes."""
    with _lock:
        closing = [submit(connection.close()) for connection in _connections.values()]
    wait(closing, timeout=8)


def probe_servers() -> None:
    """A periodic job. It never waits for a server, so a hung one does not delay the others' health checks."""
    live = [connection_to(server) for server in McpServer.objects.defer("listing")]
    with _lock:
        for name in _connections.keys() - {connection.server.name for connection in live}:
            submit(_connections.pop(name).close_when_idle())
    for gone in _probed_at.keys() - set(live):
        del _probed_at[gone]
        _probes.pop(gone, None)
    for connection in live:
        if connection in _probes:
            if _probes[connection].done():
                record_probe(
                    connection.server,
                    f"{host_prefix()}{os.getpid()}",
                    _probes.pop(connection).result(),
                    connection.connect_count,
                    refused=connection.refused,
                )
        elif connection.stale or time.monotonic() - _probed_at.get(connection, 0) > PROBE_SECONDS:
            _probes[connection], _probed_at[connection] = submit(connection.probe()), time.monotonic()
