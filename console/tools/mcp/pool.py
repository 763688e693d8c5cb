"""This process's connections, one for each server."""

import os
import threading
import time
from concurrent.futures import Future, wait
from typing import Any

from console.actions.mcp_servers import record_probe
from console.actions.workers import host_prefix
from console.models import McpServer
from console.tools.mcp.connection import Connection, submit

PROBE_SECONDS = 30

_lock = threading.Lock()
_connections: dict[str, Connection] = {}
_probes: dict[Connection, Future[dict[str, Any] | str]] = {}
_probed_at: dict[Connection, float] = {}


def connection_to(server: McpServer) -> Connection:
    with _lock:
        known = _connections.get(server.name)
        if known and (known.server.pk, known.server.connection) == (server.pk, server.connection):
            return known
        if known:
            submit(known.retire())
        made = _connections[server.name] = Connection(server)
        return made


def current(name: str) -> Connection | None:
    return _connections.get(name)


def close_all() -> None:
    """Before the process exits. A program has a session of its own, and not every one ends with its input."""
    with _lock:
        closing = [submit(each.close()) for each in _connections.values()]
    wait(closing, timeout=8)


def probe_servers() -> None:
    """A chore. It never waits for a server, so that one which hangs hides no other's health."""
    live = [connection_to(server) for server in McpServer.objects.defer("listing")]
    with _lock:
        for name in _connections.keys() - {each.server.name for each in live}:
            submit(_connections.pop(name).retire())
    for gone in _probed_at.keys() - set(live):
        del _probed_at[gone]
        _probes.pop(gone, None)
    for each in live:
        if each in _probes:
            if _probes[each].done():
                record_probe(
                    each.server, f"{host_prefix()}{os.getpid()}", _probes.pop(each).result(), each.made
                )
        elif each.stale or time.monotonic() - _probed_at.get(each, 0) > PROBE_SECONDS:
            _probes[each], _probed_at[each] = submit(each.probe()), time.monotonic()
