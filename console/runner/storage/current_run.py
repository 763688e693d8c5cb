"""Tells a store for which run it is being used.

On its own a graph has one store for all of its runs, so libraries keep the first that they are given, and use it from
threads that have no task's context. The store therefore belongs to no run, and each thread knows its own.
Background code that takes another task's work from a queue no longer does.
"""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from threading import Thread, current_thread
from typing import Any
from weakref import WeakSet, ref

from ..frames import current
from ..run import Run

Function = Callable[..., Any]

# Weak, since a thread or a copied context may outlive the run.
current_run: ContextVar[ref[Run] | None] = ContextVar("agentops_run", default=None)
_started_by_tasks = WeakSet[Thread]()
_SENDER = "_agentops_sender"  # Of a queue: the task that puts items in it, or None if several do.


def require_run() -> Run:
    if (run := _run()) is None or run.ended:
        raise RuntimeError(
            "The store was used outside a running task, or by code that serves several, so its end user is "
            "unknown. Use it from a node or a tool, or from a thread that one of them starts and waits for."
        )
    return run


def submit_work(
    original: Function, pool: ThreadPoolExecutor, work: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """The work belongs to the run that submits it, and the pool's threads to none."""
    return _call_for(None, original, pool, partial(_call_for, current_run.get(), work), *args, **kwargs)


def start_thread(original: Function, thread: Thread, /) -> None:
    if run := current_run.get():
        thread.run = partial(_call_for, run, thread.run)  # type: ignore[method-assign]
        _started_by_tasks.add(thread)
    original(thread)


def put_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (run := _run()) and vars(items).setdefault(_SENDER, run.about.task_id) != run.about.task_id:
        setattr(items, _SENDER, None)
    return original(items, *args, **kwargs)


def take_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    item = original(items, *args, **kwargs)
    if (run := _run()) and getattr(items, _SENDER, run.about.task_id) != run.about.task_id and _serves(items):
        current_run.set(None)
    return item


def _serves(items: Any) -> bool:
    """What a node takes from a shared queue, or anyone from a stack, is a pool's connection rather than work."""
    in_background = current_thread() in _started_by_tasks or bool((frame := current.get()) and frame.ended)
    return in_background and not isinstance(items, queue.LifoQueue | asyncio.LifoQueue)


def _run() -> Run | None:
    return reference() if (reference := current_run.get()) else None


def _call_for(run: ref[Run] | None, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    token = current_run.set(run)
    try:
        return function(*args, **kwargs)
    finally:
        current_run.reset(token)
