"""A project's runner as a process: it takes its environment from the worker, loads the graphs, and serves."""

import gc
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ..protocol.framing import protocol_version
from ..protocol.messages import Load, Loaded
from ..protocol.secrets import register_named_secrets
from ..protocol.values import mask_secrets
from . import agentops_module, output, private_names, versions
from .connection import Connection
from .privacy import hide_this_process


def main(workers_protocol: str) -> NoReturn:
    if workers_protocol != protocol_version():
        sys.exit("The console's files have changed since the worker started. Restart the worker.")
    gc.set_threshold(100_000)  # Importing makes many objects, and almost no garbage.
    hide_this_process()
    if sys.platform == "linux":
        _start_watchdog()
    # The copy is not inherited, so a graph's child processes get no way to the worker.
    connection = Connection(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        if first := next(connection.receive(), None):
            assert isinstance(first.message, Load)
            _load_and_serve(connection, first.message)
    except private_names.Ungovernable as error:
        _exit(str(error))
    except BaseException:
        _exit(mask_secrets(traceback.format_exc()))
    _kill_with_programs(os.getpid())
    _exit("The worker is gone.")


def _start_watchdog() -> None:
    """Fork a process that ends this one with the worker, even if it is too stuck to see the socket close.

    A parent-death signal would spare the graphs' programs, and does not reach another account.
    """
    runner = os.getpid()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():  # Twice, so that a graph which waits for its children does not find this one.
            os.close(0)  # Or else the worker would not see the socket close when the runner crashes.
            output_closed = select.poll()
            output_closed.register(1, select.POLLERR)
            output_closed.poll()
            _kill_with_programs(runner)
    finally:
        os._exit(0)


def _kill_with_programs(runner: int) -> None:
    """Nobody would record the results of the programs that graphs have started. Some have a group of their own."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, ValueError):
            _, parent, group = Path(f"/proc/{name}/stat").read_bytes().rpartition(b") ")[2].split()[:3]
            children.setdefault(int(parent), []).append((int(name), int(group)))
    groups, unvisited = set[int](), [runner]
    while unvisited:
        for pid, its_group in children.pop(unvisited.pop(), ()):
            groups.add(its_group)
            unvisited.append(pid)
    for each in (*groups - {os.getpgrp()}, 0):  # The caller's own group comes last.
        with suppress(OSError):
            os.killpg(each, signal.SIGKILL)


def _load_and_serve(connection: Connection, load: Load) -> None:
    os.environ.update(load.environment)
    register_named_secrets(os.environ)
    os.chdir(load.folders[0])  # As LangGraph's server does, so that a graph finds its own files.
    output.send_to_worker(connection, load.log_levels)
    agentops_module.install()
    # Only now, since the libraries read their settings from the environment as they are imported.
    private_names.check(private_names.IN_RUNNER)
    from . import seams
    from .loading.entries import Entry
    from .loading.imports import load_project
    from .server import Server

    seams.install()
    entries = load_project([Path(folder) for folder in load.folders], load.graphs)
    connection.send(Loaded(versions.installed(), {name: entry.found for name, entry in entries.items()}))
    # The libraries' objects are never freed, and each full collection would walk them all again.
    gc.freeze()
    gc.set_threshold(20_000)

    async def find_entry(graph: str, definition: object) -> Entry | None:
        return entries.get(graph)

    Server(connection, find_entry).serve()


def _exit(reason: str) -> NoReturn:
    os.write(2, f"{reason.strip()}\n".encode())
    os._exit(1)  # A graph's thread must not keep the process alive.
