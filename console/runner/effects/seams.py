"""Installs the wrappers. Only a project's runner does: in a worker, these libraries serve the console itself."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from ..connection import Connection
from ..loading.user_code import UserCode
from ..wrapping import when_imported
from . import callers, direct_calls, files, outside, sql
from .commands import asynchronous, blocking

_LISTENERS = {event: module.on_event for module in (files, outside) for event in module.EVENTS}
_ADAPTERS = {
    "httpx": "http.httpx_client",
    "httpx2": "http.httpx_client",
    "http.client": "http.standard_client",
    "urllib3": "http.urllib3_client",
    "aiohttp": "http.aiohttp_client",
    "mcp.client.session": "mcp_sessions",
    "langgraph.pregel.remote": "remote_graphs",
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
    outside.install()
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, args: tuple[Any, ...]) -> None:
    if event in _LISTENERS:
        _LISTENERS[event](event, args)
