"""Groups a task's events (docs/reference/events.md) into steps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from console.errors import Invalid
from console.models import Event, Task
from console.models.retention import Part
from console.queries.pruned import require_not_pruned

# The task's status and the steps themselves already show these.
_SKIPPED_KINDS = ("task.running", "task.waiting")


@dataclass
class Step:
    """A node, a call with its approvals, what a node wrote to the stream, or one event of the task itself."""

    id: str
    events: list[Event] = field(default_factory=list)
    place: str = ""
    via: str = ""  # How a call is made.

    @property
    def seq(self) -> int:
        return self.events[0].seq

    @property
    def kind(self) -> str:
        subject = self.events[0].kind.partition(".")[0]
        return {"custom": "custom", "node": "node", "model": "model", "tool": "tool", "approval": "tool"}.get(
            subject, "note"
        )

    @property
    def state(self) -> str:
        last = self.events[-1]
        # An action stays in doubt while the approval that asks whether it happened is pending.
        if last.kind == "approval.requested" and last.data.get("kind") == "in_doubt":
            return "in_doubt"
        return last.outcome

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The newest value of each key."""
        return {key: value for event in self.events for key, value in event.data.items() if value is not None}

    @property
    def decision(self) -> str:
        """What became of the call's last approval, if it had one."""
        verbs = [event.kind.partition(".")[2] for event in self.events if event.kind.startswith("approval.")]
        return verbs[-1] if verbs else ""

    @property
    def skip_reason(self) -> str:
        """Why the call was not made, if it was not."""
        if self.facts.get("shadow"):
            return "recorded" if self.facts.get("risk") == "read" else "not_performed"
        return "replayed" if self.facts.get("replayed") else ""


def group_into_steps(events: Iterable[Event]) -> dict[str, Step]:
    found: dict[str, Step] = {}
    for event in events:
        if event.kind in _SKIPPED_KINDS or (event.kind == "task.queued" and not event.data):
            continue
        key = _step_id(event)
        step = found.setdefault(key, Step(key))
        step.events.append(event)
        step.place = step.place or event.data.get("place", "")
        step.via = step.via or event.data.get("via", "")
    return found


def _step_id(event: Event) -> str:
    if event.kind.startswith("node."):
        return f"node-{event.data['place']}"
    if event.kind == "custom":
        return f"custom-{event.data['place']}"
    if "call" in event.data and event.kind != "replay.differs":
        return f"call-{event.data['call']}"
    return f"event-{event.seq}"


def step_at(task: Task, seq: int) -> Step:
    """Return the whole step that the event belongs to."""
    event = task.events.filter(seq=seq).first() if 1 <= seq <= task.last_seq else None
    if event is None:
        require_not_pruned(task, Part.EVENTS)
        raise Invalid(f"The task's events are numbered from 1 to {task.last_seq}.", field="seq")
    key = _step_id(event)
    if key.startswith(("node-", "custom-")):
        return node_at(task, event.data["place"]) or Step(key, [event])
    if key.startswith("call-"):
        return steps_for_calls(task, [event.data["call"]])[0]
    return Step(key, [event])


def node_at(task: Task, place: str) -> Step | None:
    events = task.events.filter(kind__startswith="node.", data__place=place)
    return group_into_steps(events).get(f"node-{place}")


def steps_for_calls(task: Task, ids: list[int]) -> list[Step]:
    found = group_into_steps(task.events.filter(data__call__in=ids))
    complete_from_ledger(task, found, ids)
    return [step for step in found.values() if step.kind != "note"]


def complete_from_ledger(task: Task, steps: dict[str, Step], ids: Collection[int]) -> None:
    """An approval's events name neither their place nor how the call is made."""
    for call_id, place, via in task.calls.filter(pk__in=ids).values_list("pk", "place", "via"):
        if step := steps.get(f"call-{call_id}"):
            step.place, step.via = step.place or place, via


def enclosing_node(task: Task, step: Step) -> Step | None:
    """Return the innermost node that the step ran in."""
    place = step.facts.get("inside", "") if step.kind == "node" else step.place
    while place:
        if node := node_at(task, place):
            return node
        place = task.calls.filter(key=place).values_list("place", flat=True).first() or ""
    return None
