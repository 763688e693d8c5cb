"""Tells a store for which run it is being used.

On its own a graph has one store for all of its runs, so libraries keep the first that they are given, and use it from
threads that have no task's context. The store therefore belongs to no run, and each thread knows its own.
Code that takes work from a queue no longer does once another task has sent work there.
"""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Thread
from typing import Any
from uuid import UUID
from weakref import ref

from ..frames import current
from ..run import Run

Function = Callable[..., Any]


@dataclass(eq=False)
class _Traffic:
    """The tasks that use one queue."""

    first: UUID
    senders: set[UUID] = field(default_factory=set)  # Two are enough to know that one is another task.


@dataclass(frozen=True)
class _Origin:
    """Its references are weak, since a thread or a copied context may outlive the run and its queues."""

    run: ref[Run]
    in_own_thread: bool = False
    # The queues that this code reads, and whether any other task's item in one would be work.
    reads: dict[ref[_Traffic], bool] = field(default_factory=dict)


_origin: ContextVar[_Origin | None] = ContextVar("agentops_origin", default=None)


def enter_run(run: Run) -> None:
    _origin.set(_Origin(ref(run)))


def require_run() -> Run:
    if (run := _sole_run(_origin.get())) is None or run.ended:
        raise RuntimeError(
            "The store was used outside a running task, or by code that serves several, so its end user is "
            "unknown. Use it from a node or a tool, or from a thread that one of them starts and waits for."
        )
    return run


def submit_work(
    original: Function, pool: ThreadPoolExecutor, work: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """The work belongs to the run that submits it, and the pool's threads to none."""
    return _call_for(None, original, pool, partial(_call_for, _origin.get(), work), *args, **kwargs)


def start_thread(original: Function, thread: Thread, /) -> None:
    if origin := _origin.get():
        thread.run = partial(_call_for, replace(origin, in_own_thread=True), thread.run)  # type: ignore[method-assign]
    original(thread)


def put_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Code that has read from the queue sends no work: it gives a connection back to its pool."""
    if (origin := _origin.get()) and (run := _sole_run(origin)):
        traffic = _traffic_of(items, run)
        if ref(traffic) not in origin.reads and len(traffic.senders) < 2:
            traffic.senders.add(run.about.task_id)
    return original(items, *args, **kwargs)


def take_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Note the queue before `get()` is awaited, which `asyncio.wait_for` may do in another context.

    A stack is a pool, as in urllib3. So is a queue that a node finds in use, since a consumer is started once.
    """
    origin, is_stack = _origin.get(), isinstance(items, queue.LifoQueue | asyncio.LifoQueue)
    if origin and (run := origin.run()) and not is_stack:
        traffic, frame = _traffic_of(items, run), current.get()
        consumes = traffic.first == run.about.task_id or origin.in_own_thread or bool(frame and frame.ended)
        if origin.reads.get(ref(traffic)) not in (consumes, True):
            reads = {read: value for read, value in origin.reads.items() if read()}
            _origin.set(replace(origin, reads=reads | {ref(traffic): consumes}))
    return original(items, *args, **kwargs)


def _traffic_of(items: Any, run: Run) -> _Traffic:
    return vars(items).setdefault("_agentops_traffic", _Traffic(run.about.task_id))


def _sole_run(origin: _Origin | None) -> Run | None:
    if origin is None or (run := origin.run()) is None:
        return None
    for read, consumes in origin.reads.items():
        if consumes and (traffic := read()) and not traffic.senders <= {run.about.task_id}:
            return None
    return run


def _call_for(origin: _Origin | None, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    token = _origin.set(origin)
    try:
        return function(*args, **kwargs)
    finally:
        _origin.reset(token)
