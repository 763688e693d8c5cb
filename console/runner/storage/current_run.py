"""Tells a store for which run it is being used.

On its own a graph has one store for all of its runs, so libraries keep the first that they are given, and use it from
threads that have no task's context. The store therefore belongs to no run, and each thread knows its own.
Background code that takes another task's work from a queue no longer does. What a running node takes from one is a
reply or a connection.
"""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from threading import Thread, current_thread
from typing import Any
from weakref import WeakKeyDictionary, ref

from ..frames import Frame, current
from ..run import Run

Function = Callable[..., Any]

_SENDER = "_agentops_sender"  # Of a queue: the task that puts items in it, or None if several do.


@dataclass
class _Origin:
    """The code that one thread runs, or that one frame starts, in whichever coroutines and pools."""

    run: ref[Run]  # Weak, since a thread or a copied context may outlive the run.
    frame: Frame | None = None
    taken: dict[int, int] = field(default_factory=dict)  # Other tasks' items, by queue. Both as `id()`.

    @property
    def serves_others(self) -> bool:
        return bool(self.taken) and (self.frame is None or self.frame.ended)


_inherited: ContextVar[_Origin | None] = ContextVar("agentops_origin", default=None)
_threads = WeakKeyDictionary[Thread, _Origin]()


def enter_run(run: Run) -> None:
    _inherited.set(_Origin(ref(run)))


def require_run() -> Run:
    if (origin := _origin()) and not origin.serves_others and (run := origin.run()) and not run.ended:
        return run
    raise RuntimeError(
        "The store was used outside a running task, or by code that serves several, so its end user is "
        "unknown. Use it from a node or a tool, or from a thread that one of them starts and waits for."
    )


def submit_work(
    original: Function, pool: ThreadPoolExecutor, work: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """The work belongs to the run that submits it, and the pool's threads to none."""
    return _call_for(None, original, pool, partial(_call_for, _origin(), work), *args, **kwargs)


def start_thread(original: Function, thread: Thread, /) -> None:
    if origin := _origin():
        _threads[thread] = own = _Origin(
            origin.run, taken=origin.taken.copy() if origin.serves_others else {}
        )
        thread.run = partial(_call_for, own, thread.run)  # type: ignore[method-assign]
    original(thread)


def put_item(original: Function, items: Any, /, item: Any, *args: Any, **kwargs: Any) -> Any:
    if (origin := _origin()) and (run := origin.run()) and not run.ended:
        if origin.taken.get(id(items)) == id(item):  # A connection goes back to its pool.
            origin.taken.pop(id(items), None)
        if origin.serves_others or vars(items).setdefault(_SENDER, run.about.task_id) != run.about.task_id:
            setattr(items, _SENDER, None)
    return original(items, item, *args, **kwargs)


def take_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    item = original(items, *args, **kwargs)
    if isinstance(items, queue.LifoQueue | asyncio.LifoQueue):  # A pool, as in urllib3.
        return item
    origin = _origin()
    if origin and (run := origin.run()) and getattr(items, _SENDER, run.about.task_id) != run.about.task_id:
        origin.taken[id(items)] = id(item)
    return item


def _origin() -> _Origin | None:
    if (inherited := _inherited.get()) is None:
        return None
    if (own := _threads.get(current_thread())) and own.run is inherited.run:
        return own  # Also if it runs in a copy of its node's context.
    return _Origin(inherited.run, frame, frame.queue_items) if (frame := current.get()) else inherited


def _call_for(origin: _Origin | None, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    token = _inherited.set(origin)
    try:
        return function(*args, **kwargs)
    finally:
        _inherited.reset(token)
