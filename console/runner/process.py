"""A project's runner as a process: it takes its environment from the worker, loads the graphs, and serves."""

import gc
import os
import socket
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ..protocol.framing import protocol_version
from ..protocol.messages import Load, Loaded
from ..protocol.secrets import register_named_secrets
from ..protocol.values import mask_secrets
from . import agentops_module, output, private_names, versions
from .connection import Connection


def main(workers_protocol: str) -> NoReturn:
    if workers_protocol != protocol_version():
        sys.exit("The console's files have changed since the worker started. Restart the worker.")
    gc.set_threshold(100_000)  # Importing makes many objects, and almost no garbage.
    # A graph's child processes, whether started or forked, get no way to the worker.
    connection = Connection(socket.socket(fileno=os.dup(0)))
    os.register_at_fork(after_in_child=connection.disown)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        if first := next(connection.receive(), None):
            assert isinstance(first.message, Load)
            _load_and_serve(connection, first.message)
    except private_names.Ungovernable as error:
        _exit(str(error))
    except BaseException:
        _exit(mask_secrets(traceback.format_exc()))
    os._exit(0)  # The worker is gone.


def _load_and_serve(connection: Connection, load: Load) -> None:
    os.environ.update(load.environment)
    register_named_secrets(os.environ)
    os.chdir(load.folders[0])  # As LangGraph's server does, so that a graph finds its own files.
    output.send_to_worker(connection, load.log_levels)
    agentops_module.install()
    # Only now, since the libraries read their settings from the environment as they are imported.
    private_names.check(private_names.IN_RUNNER)
    from . import seams
    from .effects import outside
    from .effects import seams as effect_seams
    from .loading.entries import Entry
    from .loading.imports import load_project
    from .server import Server

    seams.install()
    effect_seams.install(connection, folders := [Path(folder) for folder in load.folders])
    entries = load_project(folders, load.graphs, load.storage, load.auth)
    graphs = {
        name: entry.found if isinstance(entry.found, str) else replace(entry.found, outside=outside.so_far())
        for name, entry in entries.items()
    }
    connection.send(Loaded(os.getpid(), versions.installed(), graphs))
    # The libraries' objects are never freed, and each full collection would walk them all again.
    gc.freeze()
    gc.set_threshold(20_000, 5, 2)  # Only a full collection frees a run that was kept.

    async def find_entry(graph: str, definition: object) -> Entry | None:
        return entries.get(graph)

    Server(connection, find_entry).serve()


def _exit(reason: str) -> NoReturn:
    os.write(2, f"{reason.strip()}\n".encode())
    os._exit(1)  # A graph's thread must not keep the process alive.
