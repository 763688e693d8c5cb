"""Tells threads and pools, which get no task's context, on whose behalf they work."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from threading import Thread, current_thread
from typing import Any, cast
from uuid import UUID
from weakref import WeakKeyDictionary, ref

from ..protocol.records import CallRecord
from ..protocol.task_context import TaskContext
from .frames import Frame, current
from .run import Run
from .wrapping import Function

NO_TASK = TaskContext(UUID(int=0), (), 0, 0, False, datetime.fromtimestamp(0, UTC))


@dataclass
class Origin:
    """The code that one thread runs, or that one frame starts, in whichever coroutines and pools.

    Its references are weak, since a thread or a copied context may outlive the run.
    """

    about: TaskContext
    run: ref[Run]
    frame: ref[Frame] | None = None  # None while the graph is built.
    node: str = ""  # The frame's.
    call: CallRecord | None = None  # Likewise.
    # The last item that it took from each queue that another task has filled.
    taken: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)
    is_thread: bool = False

    @property
    def serves_others(self) -> bool:
        """What a running node takes from a queue is a reply or a connection, and no other task's work."""
        return bool(self.taken) and (self.is_thread or (self.frame is not None and not self.open_frame))

    @property
    def open_frame(self) -> Frame | None:
        frame = self.frame() if self.frame else None
        return None if frame is None or frame.ended else frame


inherited: ContextVar[Origin | None] = ContextVar("agentops_origin", default=None)
_threads = WeakKeyDictionary[Thread, Origin]()


def enter_run(run: Run) -> None:
    inherited.set(Origin(run.about, ref(run)))


@contextmanager
def refusing_actions() -> Iterator[None]:
    """For a graph's code that runs in no task, at a client's request."""
    token = inherited.set(Origin(NO_TASK, cast("ref[Run]", lambda: None)))
    try:
        yield
    finally:
        inherited.reset(token)


def current_origin() -> Origin | None:
    if (origin := inherited.get()) is None or origin.serves_others:
        return origin
    if (own := _threads.get(current_thread())) and own.about.task_id == origin.about.task_id:
        return own  # Also if it runs in a copy of its node's context.
    if frame := current.get():
        return Origin(origin.about, origin.run, ref(frame), frame.node, frame.call, frame.queue_items)
    return origin


def submit_work(
    original: Function, pool: ThreadPoolExecutor, work: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """The work belongs to the run that submits it, and the pool's threads to none."""
    origin = current_origin()
    future = _call_for(None, original, pool, partial(_call_for, origin, work), *args, **kwargs)
    if origin and origin.node and (frame := origin.open_frame):
        frame.started.add(future)
        future.add_done_callback(frame.started.discard)
    return future


def start_thread(original: Function, thread: Thread, /) -> None:
    if origin := current_origin():
        own = Origin(origin.about, origin.run, origin.frame, origin.node, origin.call, is_thread=True)
        own.taken.update(origin.taken if origin.serves_others else {})
        _threads[thread], ended = own, Future[None]()
        thread.run = partial(_run_thread, own, thread.run, ended)  # type: ignore[method-assign]
        if frame := origin.open_frame:
            frame.started.add(ended)
            ended.add_done_callback(frame.started.discard)
    original(thread)


def _run_thread(origin: Origin, run: Function, ended: Future[None]) -> None:
    try:
        _call_for(origin, run)
    finally:
        ended.set_result(None)


def _call_for(origin: Origin | None, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    token = inherited.set(origin)
    try:
        return function(*args, **kwargs)
    finally:
        inherited.reset(token)
