"""The console's own graphs: defined agents, reference agents, the judge and the saving of memories.

They use the console's ORM, so their runner is inside the worker. It is the same code as in a project's runner.
"""

import asyncio
import json
import socket
import threading
import time
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.utils.module_loading import import_string

from console.agents.reference import REFERENCE_AGENTS
from console.db.errors import UNREACHABLE
from console.models import Task
from console.protocol.records import GraphContents
from console.runner import private_names
from console.runner.loops import thread_hooks

if TYPE_CHECKING:
    from console.runner.loading.entries import Entry

_RETRY_SECONDS = 5
_INTERNAL = {Task.JUDGE: "console.releases.judge.build", Task.REMEMBER: "console.memory.graph.build"}
_building = threading.Lock()
_named: dict[str, "Entry"] = {}


def includes(graph: str) -> bool:
    return not graph or graph in _INTERNAL or graph in REFERENCE_AGENTS


@cache
def install_seams() -> None:
    """The rest of the runner is imported only after this, since it would fail on a name that has moved."""
    try:
        private_names.check([*private_names.IN_RUNNER, *private_names.IN_CONSOLE])
        from console.runner import seams

        seams.install()
    except private_names.Ungovernable as error:
        raise ImproperlyConfigured(f"{error} Install the versions that agentops-console requires.") from error
    thread_hooks.after_work, thread_hooks.before_waiting = connections.close_all, _give_back_connection


def serve(sock: socket.socket) -> None:
    from console.runner.connection import Connection
    from console.runner.run import Pause
    from console.runner.server import Server

    async def find_entry(graph: str, definition: dict[str, Any]) -> "Entry":
        try:
            return _named.get(graph) or await asyncio.to_thread(entry_for, graph, definition)
        except UNREACHABLE as error:
            raise Pause from error

    Server(Connection(sock), find_entry).serve()


def entry_for(graph: str, definition: dict[str, Any]) -> "Entry":
    """This may read the database and build a graph, so keep it off the event loops."""
    install_seams()
    if graph:
        with _building:
            return _named.get(graph) or _named.setdefault(graph, _named_entry(graph))
    from console.agents import defined  # Only a console that has such agents pays for their libraries.

    text, stamp = json.dumps(definition), defined.dependency_digest(definition)
    with _building:
        entry, examining = _defined_entry(text, stamp)
    with examining:  # Its own, so that a server which is slow to start holds up no other agent.
        # What kept it from loading, such as a server that was down, may have passed.
        if isinstance(entry.found, str) and time.monotonic() - entry.examined_at > _RETRY_SECONDS:
            entry.examine()
    return entry


def _named_entry(graph: str) -> "Entry":
    from console.runner.loading.entries import Entry
    from console.runner.loading.user_code import UserCode

    if graph in _INTERNAL:
        build = import_string(_INTERNAL[graph])
        return Entry(build, UserCode(), found=GraphContents(), loaded=build)
    path = REFERENCE_AGENTS[graph].build
    entry = Entry(
        lambda: import_string(path)(), UserCode(packages=("console",), sources=path.rsplit(".", 2)[0])
    )
    entry.examine()
    return entry


@lru_cache(maxsize=256)
def _defined_entry(definition: str, stamp: str) -> tuple["Entry", threading.Lock]:
    from console.agents import defined
    from console.runner.loading.entries import Entry
    from console.runner.loading.user_code import UserCode

    return Entry(
        partial(defined.build, json.loads(definition)), UserCode(packages=("console",))
    ), threading.Lock()


def _give_back_connection() -> None:
    """What a thread waits for may need a pooled connection."""
    for connection in connections.all(initialized_only=True):
        if connection.vendor == "postgresql" and connection.connection and connection.get_autocommit():
            connection.close()
