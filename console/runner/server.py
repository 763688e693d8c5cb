"""Starts the runs that the worker hands over, and tells it whether this runner is still able to run them."""

import asyncio
import threading
import time
from contextvars import Context

from ..protocol.messages import Finished, Inquiry, Ping, Pong, Resume, RunState, StartRun
from . import loops
from .connection import Connection
from .execution import Execution, FindEntry
from .inquiries import Responder
from .loops import gate_loop, graph_loop
from .run import Run


class Server:
    def __init__(self, connection: Connection, find_entry: FindEntry) -> None:
        self._connection, self._find_entry = connection, find_entry
        self._runs: dict[int, Run] = {}
        self._graph_loop_turned = threading.Event()
        self._graph_loop_turned.set()

    def serve(self) -> None:
        """Return when the worker is gone."""
        for envelope in self._connection.receive():
            match envelope.message:
                case StartRun() as start:
                    self._start(Run(envelope.run, start, self._connection))
                case RunState() as state if run := self._runs.get(envelope.run):
                    run.update(state)
                case Resume() if run := self._runs.get(envelope.run):
                    gate_loop().call_soon_threadsafe(run.waits.resume)
                case Resume():
                    self._connection.send(Finished("stopped"), envelope.run)
                case Inquiry() as inquiry:
                    responder = Responder(envelope.run, inquiry, self._connection, self._find_entry)
                    Context().run(asyncio.run_coroutine_threadsafe, responder.respond(), gate_loop())
                case Ping():
                    gate_loop().call_soon_threadsafe(self._pong)

    def _start(self, run: Run) -> None:
        self._runs[run.number] = run
        execution = Execution(run, self._find_entry).to_its_end()
        done = Context().run(asyncio.run_coroutine_threadsafe, execution, gate_loop())
        done.add_done_callback(lambda _: self._runs.pop(run.number))

    def _pong(self) -> None:
        blocked = not self._graph_loop_turned.is_set()
        if not blocked:
            self._graph_loop_turned.clear()
            graph_loop().call_soon_threadsafe(self._graph_loop_turned.set)
        holder = loops.task_holding_graph_loop() if blocked else None
        self._connection.send(Pong(blocked, holder, loops.has_overdue_work(), time.process_time()))
