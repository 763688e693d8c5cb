"""Follows LangGraph's loops, to tell which earlier actions a resumed task goes on from."""

from collections.abc import Iterable
from typing import Any

from langgraph.types import PregelExecutableTask

from . import places
from .attempts import note_resumed
from .frames import Frame

_HIDDEN_STEPS = 2  # The input and `__start__`, which are not counted among a task's steps.


def from_checkpoint(frame: Frame, loop: Any) -> None:
    run = frame.run
    if run.earlier and not places.is_detached(frame, loop):
        for step in range(max(0, loop.step - len(run.supersteps) - _HIDDEN_STEPS), loop.step):
            note_resumed(run.earlier.match(places.of_superstep(frame, loop, step)))


def from_writes(frame: Frame, loop: Any, tasks: Iterable[PregelExecutableTask]) -> None:
    for task in tasks if frame.run.earlier else ():
        _, place = places.of_node(frame, task, loop)
        frame.run.earlier.enter(place)
        if task.writes:
            note_resumed(frame.run.earlier.match(place))


def past_superstep(frame: Frame, loop: Any) -> None:
    if frame.run.earlier:
        from_writes(frame, loop, loop.tasks.values())
        frame.run.leave(places.of_superstep(frame, loop, loop.step))
