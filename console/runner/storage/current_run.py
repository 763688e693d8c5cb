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
from uuid import UUID
from weakref import WeakKeyDictionary, ref

from ..frames import Frame, current
from ..run import Run

Function = Callable[..., Any]

_SENDER = "_agentops_sender"


@dataclass(eq=False)
class _Sender:
    """Of one queue, which holds it."""

    task: UUID | None  # None if several tasks put items there.


@dataclass
class _Origin:
    """The code that one thread runs, or that one frame starts, in whichever coroutines and pools.

    Its references are weak, since a thread or a copied context may outlive the run.
    """

    task: UUID
    run: ref[Run]
    is_background: Callable[[], bool] = lambda: False
    # The last item that it took from each queue that another task has filled.
    taken: WeakKeyDictionary[_Sender, Any] = field(default_factory=WeakKeyDictionary)

    @property
    def serves_others(self) -> bool:
        return bool(self.taken) and self.is_background()


_inherited: ContextVar[_Origin | None] = ContextVar("agentops_origin", default=None)
_threads = WeakKeyDictionary[Thread, _Origin]()


def enter_run(run: Run) -> None:
    _inherited.set(_Origin(run.about.task_id, ref(run)))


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
        _threads[thread] = own = _Origin(origin.task, origin.run, lambda: True)
        own.taken.update(origin.taken if origin.serves_others else {})
        thread.run = partial(_call_for, own, thread.run)  # type: ignore[method-assign]
    original(thread)


def put_item(original: Function, items: Any, /, item: Any, *args: Any, **kwargs: Any) -> Any:
    if origin := _origin():
        sender = vars(items).setdefault(_SENDER, _Sender(origin.task))
        if origin.taken.get(sender) is item:  # A connection goes back to its pool.
            origin.taken.pop(sender, None)
        if origin.serves_others or sender.task != origin.task:
            sender.task = None
    return original(items, item, *args, **kwargs)


def take_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    item = original(items, *args, **kwargs)
    is_pool = isinstance(items, queue.LifoQueue | asyncio.LifoQueue)  # As in urllib3.
    sender, origin = vars(items).get(_SENDER), _origin()
    if sender and origin and sender.task != origin.task and not is_pool:
        origin.taken[sender] = item
        _inherited.set(origin)  # For whatever this code hands the work on to.
    return item


def _origin() -> _Origin | None:
    if (inherited := _inherited.get()) is None or inherited.serves_others:
        return inherited
    if (own := _threads.get(current_thread())) and own.task == inherited.task:
        return own  # Also if it runs in a copy of its node's context.
    if frame := current.get():
        return _Origin(inherited.task, inherited.run, partial(_has_ended, ref(frame)), frame.queue_items)
    return inherited


def _has_ended(reference: ref[Frame]) -> bool:
    return (frame := reference()) is None or frame.ended


def _call_for(origin: _Origin | None, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    token = _inherited.set(origin)
    try:
        return function(*args, **kwargs)
    finally:
        _inherited.reset(token)
