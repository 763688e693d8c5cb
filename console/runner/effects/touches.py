"""Tells the worker what each tool and node has reached, and what has gone past the gates. Each fact is sent once."""

from collections import defaultdict
from typing import TYPE_CHECKING

from ...protocol.messages import Touched
from ...protocol.records import MAX_TOUCHES, Source, TouchRecord
from ...protocol.task_context import TaskContext
from ...protocol.values import mask_secrets

if TYPE_CHECKING:
    from ..run import Run

_targets: dict[tuple[int | None, Source, str, bool], set[str]] = defaultdict(set)
_unsent: dict[int, list[TouchRecord]] = defaultdict(list)  # By agent, until a run of its own can carry them.
of_no_task: list[TouchRecord] = []  # They concern each agent of the project.
_sent_of_no_task: dict[int, int] = {}


def note(
    about: TaskContext | None, run: "Run | None", source: Source, name: str, target: str, writes: bool
) -> None:
    known = _targets[about.agent_id if about else None, source, name, writes]
    if target in known or len(known) >= MAX_TOUCHES:
        return
    known.add(target)
    touch = TouchRecord(source, mask_secrets(name)[:200], mask_secrets(target)[:200], writes)
    if run and not run.ended:
        run.notify(Touched(touch))
    else:
        (_unsent[about.agent_id] if about else of_no_task).append(touch)


def send_unsent(run: "Run") -> None:
    agent = run.about.agent_id
    sent, _sent_of_no_task[agent] = _sent_of_no_task.get(agent, 0), len(of_no_task)
    for touch in (*_unsent.pop(agent, ()), *of_no_task[sent:]):
        run.notify(Touched(touch))
