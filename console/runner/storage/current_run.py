"""Tells a store for which run it is being used.

On its own a graph has one store for all of its runs, so libraries keep the first that they are given, and use it from
threads that have no task's context. The store therefore belongs to no run, and each thread knows its own.
Background code that takes another task's work from a queue no longer does.
"""

import asyncio
import queue
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from ..origins import current_origin, inherited
from ..run import Run
from ..wrapping import Function

_SENDER = "_agentops_sender"


@dataclass(eq=False)
class _Sender:
    """Of one queue, which holds it."""

    task: UUID | None  # None if several tasks put items there.


def require_run() -> Run:
    if (origin := current_origin()) and not origin.serves_others and (run := origin.run()) and not run.ended:
        return run
    raise RuntimeError(
        "The store was used outside a running task, or by code that serves several, so its end user is "
        "unknown. Use it from a node or a tool, or from a thread that one of them starts and waits for."
    )


def put_item(original: Function, items: Any, /, item: Any, *args: Any, **kwargs: Any) -> Any:
    if origin := current_origin():
        sender = vars(items).setdefault(_SENDER, _Sender(origin.about.task_id))
        if origin.taken.get(sender) is item:  # A connection goes back to its pool.
            origin.taken.pop(sender, None)
        if origin.serves_others or sender.task != origin.about.task_id:
            sender.task = None
    return original(items, item, *args, **kwargs)


def take_item(original: Function, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    item = original(items, *args, **kwargs)
    is_pool = isinstance(items, queue.LifoQueue | asyncio.LifoQueue)  # As in urllib3.
    sender, origin = vars(items).get(_SENDER), current_origin()
    if sender and origin and sender.task != origin.about.task_id and not is_pool:
        origin.taken[sender] = item
        inherited.set(origin)  # For whatever this code hands the work on to.
    return item
