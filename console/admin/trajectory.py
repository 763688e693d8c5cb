"""Folds a task's events (docs/events.md) into the steps that its page lists."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from console.actions.access import tasks_for
from console.admin.views import whole_number
from console.models import Call, Event, Task

BATCH = 200
# The status bar and the steps themselves already tell these.
_UNSAID = ("task.running", "task.waiting")


@dataclass
class Step:
    """A node, a call with its approvals, or one event of the task itself."""

    id: str
    events: list[Event] = field(default_factory=list)
    place: str = ""

    @property
    def kind(self) -> str:
        subject = self.events[0].kind.partition(".")[0]
        return {"node": "node", "model": "model", "tool": "tool", "approval": "tool"}.get(subject, "note")

    @property
    def template(self) -> str:
        return f"console/steps/{self.kind}.html"

    @property
    def state(self) -> str:
        return self.events[-1].kind.partition(".")[2]

    @property
    def facts(self) -> dict[str, Any]:
        """The newest value of each key."""
        return {key: value for event in self.events for key, value in event.data.items() if value is not None}

    @property
    def decision(self) -> str:
        """What became of the call's last approval, if it had one."""
        verbs = [event.kind.partition(".")[2] for event in self.events if event.kind.startswith("approval.")]
        return verbs[-1] if verbs else ""


def steps_after(task: Task, after: int) -> tuple[list[Step], int]:
    """The steps that the next batch of events begins or changes, each whole, and the last `seq` read."""
    new = list(task.events.filter(seq__gt=after)[:BATCH])
    places = {event.data["place"] for event in new if event.kind.startswith("node.")}
    calls = {event.data["call"] for event in new if "call" in event.data}
    begun = Q(kind__startswith="node.", data__place__in=places) | Q(data__call__in=calls)
    found = fold([*task.events.filter(begun, seq__lte=after), *new])
    # An approval's events do not name their place.
    for call_id, place in task.calls.filter(pk__in=calls).values_list("pk", "place"):
        step = found[f"call-{call_id}"]
        step.place = step.place or place
    return list(found.values()), new[-1].seq if new else after


def fold(events: Iterable[Event]) -> dict[str, Step]:
    found: dict[str, Step] = {}
    for event in events:
        if event.kind.startswith("node."):
            key = f"node-{event.data['place']}"
        elif "call" in event.data:
            key = f"call-{event.data['call']}"
        elif event.kind in _UNSAID or (event.kind == "task.queued" and not event.data):
            continue
        else:
            key = f"event-{event.seq}"
        step = found.setdefault(key, Step(key))
        step.events.append(event)
        step.place = step.place or event.data.get("place", "")
    return found


def steps(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(tasks_for(request.user).only("last_seq"), pk=task_id)
    found, seq = steps_after(task, whole_number(request.GET.get("after")))
    return render(request, "console/steps/batch.html", {"task": task, "steps": found, "seq": seq})


def prompt(request: HttpRequest, task_id: UUID, call_id: int) -> HttpResponse:
    calls = Call.objects.filter(task__in=tasks_for(request.user), kind=Call.Kind.MODEL).defer("result")
    call = get_object_or_404(calls, task=task_id, pk=call_id)
    return render(request, "console/steps/prompt.html", {"prompt": call.prompt_messages()})
