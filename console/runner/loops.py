"""A runner's two event loops, and the ways to start users' code from one of them.

Graphs run on one loop. Gates run on another that never runs users' code, so a gate works the same from a
coroutine, a thread or a blocked loop, and outlives a caller that is cancelled.
"""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from ..protocol.task_context import running_task

_GRAPH_THREAD = "graphs"
_OVERDUE_SECONDS = 2  # For code that has timed out to notice that it is cancelled.
_ABANDONED_SECONDS = 10  # For code whose run has ended to end too.


@dataclass(frozen=True)
class Outcome:
    """A result or an exception of any kind, as a value that can cross threads."""

    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


@dataclass(eq=False)
class Work:
    """A piece of users' code that has been started. Cancelling the future stops it, as far as Python can."""

    task: UUID | None
    future: Future[Outcome] = field(default_factory=Future)
    overdue_at: float = math.inf

    @contextmanager
    def running(self) -> Iterator[None]:
        _running.add(self)
        try:
            yield
        finally:
            _running.discard(self)


Start = Callable[[Context, Callable[[], Any]], Work]


@dataclass
class ThreadHooks:
    """For the console's own graphs, which use its ORM, and so hold a connection in each thread."""

    before_waiting: Callable[[], None] = lambda: None
    after_work: Callable[[], None] = lambda: None


thread_hooks = ThreadHooks()
_owners: WeakKeyDictionary[asyncio.Task[Any], UUID | None] = WeakKeyDictionary()
_running: set[Work] = set()  # Some may be, though they are cancelled.


class _NodeThreads(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        work = Work(running_task.get())

        def run_and_close() -> Any:
            try:
                with work.running():
                    return fn(*args, **kwargs)
            finally:
                thread_hooks.after_work()

        return super().submit(run_and_close)


def start_loop(name: str) -> asyncio.AbstractEventLoop:
    # uvloop if the project has it, as under LangGraph's own server.
    loop = (import_module("uvloop") if find_spec("uvloop") else asyncio).new_event_loop()

    def run() -> None:
        while True:
            # asyncio lets these out of any task, and one graph's sys.exit() must not stop all the others.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    # In no task's context, since it serves them all.
    Context().run(threading.Thread(target=run, name=name, daemon=True).start)
    return loop


@cache
def gate_loop() -> asyncio.AbstractEventLoop:
    return start_loop("gates")


@cache
def graph_loop() -> asyncio.AbstractEventLoop:
    loop = start_loop(_GRAPH_THREAD)
    # Threads start on demand. Synchronous nodes wait on each other, so a tight limit would deadlock.
    loop.set_default_executor(_NodeThreads(10_000, "node"))
    loop.set_task_factory(_new_task)
    return loop


def _new_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    task, context = asyncio.Task(coroutine, loop=loop, **options), options.get("context")
    _owners[task] = running_task.get() if context is None else context.get(running_task)
    return task


def on_graph_loop() -> bool:
    return threading.current_thread().name == _GRAPH_THREAD


def task_holding_graph_loop() -> UUID | None:
    """Return the console's task whose code the graph loop is running. Call it from another thread."""
    running = asyncio.current_task(graph_loop())
    return _owners.get(running) if running else None


def give_up_on(work: Work) -> None:
    """Cancel work that has timed out, and keep watching it. Call it on the gate loop."""
    work.future.cancel()
    work.overdue_at = time.monotonic() + _OVERDUE_SECONDS


def give_up_on_task(task: UUID) -> None:
    """Keep watching whatever still runs for a task whose run has ended."""
    for work in _running.copy():
        if work.task == task:
            work.overdue_at = min(work.overdue_at, time.monotonic() + _ABANDONED_SECONDS)


def has_overdue_work() -> bool:
    return any(time.monotonic() > work.overdue_at for work in _running.copy())


def in_thread(context: Context, function: Callable[[], Any]) -> Work:
    """A thread of its own: one that overruns its time cannot be stopped, only left behind."""
    work = Work(context.get(running_task))

    def run() -> None:
        if not work.future.set_running_or_notify_cancel():
            return
        try:
            with work.running():
                outcome = Outcome(context.run(function))
        except BaseException as error:
            outcome = Outcome(error=error)
        work.future.set_result(outcome)
        thread_hooks.after_work()

    threading.Thread(target=run, name="call", daemon=True).start()
    return work


def on_loop(loop: asyncio.AbstractEventLoop) -> Start:
    def start(context: Context, function: Callable[[], Awaitable[Any]]) -> Work:
        async def run() -> Outcome:
            if work.future.cancelled():  # It was given up while the loop was blocked.
                return Outcome()
            try:
                with work.running():
                    return Outcome(await function())
            except BaseException as error:
                return Outcome(error=error)

        work = Work(context.get(running_task))
        work.future = context.run(asyncio.run_coroutine_threadsafe, run(), loop)
        return work

    return start


def on_running_loop() -> Start:
    return on_loop(asyncio.get_running_loop())


def wait_in_thread(future: Future[Outcome]) -> Any:
    thread_hooks.before_waiting()
    return future.result().unwrap()


async def shielded(future: Future[Outcome]) -> Any:
    return (await asyncio.shield(asyncio.wrap_future(future))).unwrap()
