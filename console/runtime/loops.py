"""A worker's two event loops, and the ways to start users' code from one of them.

Graphs run on one loop. Gates run on another that never runs users' code, so a gate works the same from a
coroutine, a thread or a blocked loop, and outlives a caller that is cancelled.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db import connections
from uvicorn.loops.auto import auto_loop_factory


@dataclass(frozen=True)
class Outcome:
    """A result or an exception of any kind, as a value that can cross threads."""

    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


# Starts a piece of users' code in a context. Cancelling the future stops it, as far as Python can.
Start = Callable[[Context, Callable[[], Any]], Future[Outcome]]


class _NodeThreads(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def run_and_close() -> Any:
            try:
                return fn(*args, **kwargs)
            finally:
                connections.close_all()  # Graphs may use the ORM, which keeps a connection per thread.

        return super().submit(run_and_close)


def _running_loop(name: str) -> asyncio.AbstractEventLoop:
    loop = auto_loop_factory()()  # uvloop, as under LangGraph's own server, wherever it runs.

    def run() -> None:
        while True:
            # asyncio lets these out of any task, and one graph's sys.exit() must not stop all the others.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name=name, daemon=True).start()
    return loop


@cache
def gate_loop() -> asyncio.AbstractEventLoop:
    return _running_loop("gates")


@cache
def graph_loop() -> asyncio.AbstractEventLoop:
    loop = _running_loop("graphs")
    # Threads start on demand. Synchronous nodes wait on each other, so a tight limit would deadlock.
    loop.set_default_executor(_NodeThreads(10_000, "node"))
    return loop


def in_thread(context: Context, work: Callable[[], Any]) -> Future[Outcome]:
    """A thread of its own: one that overruns its time cannot be stopped, only left behind."""
    future: Future[Outcome] = Future()

    def run() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            outcome = Outcome(context.run(work))
        except BaseException as error:
            outcome = Outcome(error=error)
        future.set_result(outcome)
        connections.close_all()

    threading.Thread(target=run, name="call", daemon=True).start()
    return future


def on_loop(loop: asyncio.AbstractEventLoop) -> Start:
    def start(context: Context, work: Callable[[], Awaitable[Any]]) -> Future[Outcome]:
        async def run() -> Outcome:
            try:
                return Outcome(await work())
            except BaseException as error:
                return Outcome(error=error)

        return context.run(asyncio.run_coroutine_threadsafe, run(), loop)

    return start


def wait_in_thread(future: Future[Outcome]) -> Any:
    """Block a thread of users' code. What it waits for may need a pooled connection, so it gives its own back."""
    for connection in connections.all(initialized_only=True):
        if connection.vendor == "postgresql" and connection.connection and connection.get_autocommit():
            connection.close()
    return future.result().unwrap()


async def shielded(future: Future[Outcome]) -> Any:
    return (await asyncio.shield(asyncio.wrap_future(future))).unwrap()
