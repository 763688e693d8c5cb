"""Groups a task's events (docs/reference/events.md) into steps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import Event, Task
from console.models.retention import Part
from console.playback.questions import Questions
from console.queries.pruned import require_not_pruned

# The task's status and the steps themselves already show these.
_SKIPPED_KINDS = ("task.running", "task.waiting")
_KINDS = {"custom": "custom", "node": "node", "model": "model", "tool": "tool", "approval": "tool"}
_NO_QUESTIONS = Questions()
_UNFINISHED = ("started", "resumed", "slow", "retrying", "paused", "suspended")


@dataclass
class Step:
    """A node, a call with its approvals, what a node wrote to the stream, or one event of the task itself."""

    id: str
    events: list[Event] = field(default_factory=list)
    place: str = ""
    via: str = ""  # How a call is made.
    asked: list["Step"] = field(default_factory=list)  # Questions about this call, from steps before it.
    stopped: bool = False  # Its task has ended, and it has not.

    @property
    def history(self) -> list[Event]:
        """Its own events, after the approvals that were asked for elsewhere."""
        earlier = (event for step in self.asked for event in step.events)
        return [*(event for event in earlier if event.kind.startswith("approval.")), *self.events]

    @property
    def seq(self) -> int:
        return self.events[0].seq

    @property
    def last_seq(self) -> int:
        return self.events[-1].seq

    @cached_property
    def kind(self) -> str:
        return _KINDS.get(self.events[0].kind.partition(".")[0], "note")

    @property
    def state(self) -> str:
        last = self.events[-1]
        # An action stays in doubt while the approval that asks whether it happened is pending.
        if last.kind == "approval.requested" and last.data.get("kind") == "in_doubt":
            return "in_doubt"
        return "stopped" if self.stopped else last.outcome

    @property
    def unfinished(self) -> bool:
        return self.events[-1].outcome in _UNFINISHED

    @property
    def pauses(self) -> int:
        """How often a node has paused and gone on."""
        return sum(event.kind == "node.paused" for event in self.events[:-1])

    @property
    def duration_ms(self) -> float | None:
        """How long it worked, once it has ended. Its last event has only the time since it last began."""
        total: float | None = self.events[-1].data.get("duration_ms")
        if total is None or self.unfinished:
            return None
        for before, event in pairwise(self.events):
            if event.kind == "tool.suspended" and before.kind in ("tool.started", "tool.resumed"):
                total += max(0.0, (event.at - before.at).total_seconds() * 1000)
            elif (before.kind, event.kind) == ("node.paused", "node.started"):  # A resumed node counts on.
                total += float(before.data.get("duration_ms", 0))
        return total

    @property
    def awaits_person(self) -> bool:
        return self.decision in ("requested", "voted", "revised", "escalated")

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The newest value of each key."""
        items = (item for event in self.history for item in event.data.items())
        return {key: value for key, value in items if value is not None}

    @property
    def decision(self) -> str:
        """What became of the call's last approval, if it had one."""
        verbs = [event.kind.partition(".")[2] for event in self.history if event.kind.startswith("approval.")]
        return verbs[-1] if verbs else ""

    @property
    def args_shown(self) -> Any:
        """The arguments as its approvals last gave them."""
        given = (
            event.data.get("args") for event in reversed(self.history) if event.kind.startswith("approval.")
        )
        return next((args for args in given if args is not None), None)

    @property
    def skip_reason(self) -> str:
        """Why the call was not made, if it was not."""
        if self.facts.get("shadow"):
            return "recorded" if self.facts.get("risk") == "read" else "not_performed"
        return "replayed" if self.facts.get("replayed") else ""


def group_into_steps(
    task: Task, events: Iterable[Event], questions: Questions = _NO_QUESTIONS
) -> dict[str, Step]:
    found: dict[str, Step] = {}
    for event in events:
        if event.kind in _SKIPPED_KINDS or (event.kind == "task.queued" and not event.data):
            continue
        key = _step_id(event, questions)
        step = found.get(key) or found.setdefault(key, Step(key))
        step.events.append(event)
        step.place = step.place or event.data.get("place", "")
        step.via = step.via or event.data.get("via", "")
    for key, question in questions.by_step.items():
        if key in found and (call := found.get(f"call-{question.ran_as}")):
            call.asked = sorted([*call.asked, found.pop(key)], key=lambda step: step.seq)
    for step in found.values() if task.ended else ():
        step.stopped = step.unfinished and not (task.lease_until and _is_acting(step))
    return found


def _is_acting(step: Step) -> bool:
    """A cancelled task keeps its lease until its actions in flight have finished."""
    return step.state != "suspended" and step.facts.get("risk") not in (None, "read")


def _step_id(event: Event, questions: Questions) -> str:
    if event.kind.startswith("node."):
        return f"node-{event.data['place']}"
    if event.kind == "custom":
        return f"custom-{event.data['place']}"
    # One interrupt can ask about several calls.
    if "approval" in event.data and (key := f"question-{event.data['approval']}") in questions.by_step:
        return key
    if "call" in event.data and event.kind != "replay.differs":
        return f"call-{event.data['call']}"
    return f"event-{event.seq}"


def step_at(task: Task, seq: int, questions: Questions = _NO_QUESTIONS, *, or_stream: bool = False) -> Step:
    """Return the whole step that the event belongs to. A write to the stream is its node's, unless `or_stream`."""
    event = task.events.filter(seq=seq).first() if 1 <= seq <= task.last_seq else None
    if event is None:
        require_not_pruned(task, Part.EVENTS)
        raise Invalid(
            _("The task's events are numbered from 1 to %(last_seq)s.") % {"last_seq": task.last_seq},
            field="seq",
        )
    key = _step_id(event, questions)
    if key.startswith(("node-", "custom-")):
        find = written_at if or_stream and event.kind == "custom" else node_at
        return find(task, event.data["place"]) or Step(key, [event])
    if key.startswith("event-"):
        return Step(key, [event])
    steps = _related_steps(task, {event.data["call"]}, questions)
    return next(step for step in steps if key in (each.id for each in (step, *step.asked)))


def node_at(task: Task, place: str) -> Step | None:
    events = task.events.filter(kind__startswith="node.", data__place=place)
    return group_into_steps(task, events).get(f"node-{place}")


def written_at(task: Task, place: str) -> Step | None:
    """Return what a node wrote to the stream."""
    return group_into_steps(task, task.events.filter(kind="custom", data__place=place)).get(f"custom-{place}")


def steps_for_calls(task: Task, ids: list[int], questions: Questions) -> list[Step]:
    return [step for step in _related_steps(task, {*ids}, questions) if step.facts["call"] in ids]


def _related_steps(task: Task, calls: set[int], questions: Questions) -> list[Step]:
    # Twice, since a call that one question was about may have had another.
    ids = questions.with_related(questions.with_related(calls))
    found = group_into_steps(task, task.events.filter(data__call__in=ids), questions)
    steps = [step for step in found.values() if step.kind != "note"]
    # An approval's events name neither their place nor how the call is made.
    ledger = {pk: rest for pk, *rest in task.calls.filter(pk__in=ids).values_list("pk", "place", "via")}
    for step in steps:
        place, step.via = ledger.get(step.facts["call"], ("", step.via))
        step.place = step.place or place
    return steps


def enclosing_node(task: Task, step: Step) -> Step | None:
    """Return the innermost node that the step ran in."""
    place = step.facts.get("inside", "") if step.kind == "node" else step.place
    while place:
        if node := node_at(task, place):
            return node
        place = task.calls.filter(key=place).values_list("place", flat=True).first() or ""
    return None
