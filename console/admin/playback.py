"""Stepping through a task."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from console.actions.access import can, tasks_for
from console.actions.errors import Conflict
from console.admin.reruns import banner_of
from console.admin.views import page, whole_number
from console.models import Call, Task
from console.playback.state import state_around
from console.playback.steps import Step, calls_among, step_at
from console.playback.timeline import MOST_EVENTS, Timeline
from console.policy.roles import Verb

CALLS_SHOWN = 10
MESSAGES_SHOWN = 4
CHANGES_SHOWN = 50


def play(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = _task(request, task_id)
    timeline = Timeline(task)
    return page(
        request,
        "playback/play",
        _("Step through task %(id)s") % {"id": task.short_id},
        task=task,
        banner=banner_of(task, request.user),
        timeline=timeline,
        drawing=timeline.drawing(),
        most_events=MOST_EVENTS,
    )


def one_step(request: HttpRequest, task_id: UUID) -> HttpResponse:
    """The panel beside the waterfall. It reads only this step's events, so it is as quick in a long task."""
    task = _task(request, task_id)
    step = step_at(task, whole_number(request.GET.get("step")) or 1)
    if "whole" in request.GET:
        return render(request, "console/playback/state.html", _state(request, task, step))
    made = task.calls.filter(place=step.place) if step.kind == "node" else task.calls.none()
    ids = list(made.values_list("pk", flat=True)[: CALLS_SHOWN + 1])
    shown = [step, *(calls_among(task, ids[:CALLS_SHOWN]) if ids else [])]
    context = {
        "task": task,
        "step": step,
        "shown": [(each, _end_of_prompt(task, each)) for each in shown],
        "more_calls": len(ids) > CALLS_SHOWN,
        "may_fork": can(request.user, Verb.STEER) and task.steps,
        **({} if step.kind == "note" else _state(request, task, step)),
    }
    return render(request, "console/playback/step.html", context)


def _task(request: HttpRequest, task_id: UUID) -> Task:
    return get_object_or_404(tasks_for(request.user).select_related("agent").defer("output"), pk=task_id)


def _end_of_prompt(task: Task, step: Step) -> list[dict[str, Any]]:
    calls = task.calls.filter(kind=Call.Kind.MODEL).only("prompt", "task")
    call = calls.filter(pk=step.facts["call"]).first() if step.kind == "model" else None
    return call.prompt_messages(newest=MESSAGES_SHOWN) if call else []


def _state(request: HttpRequest, task: Task, step: Step) -> dict[str, Any]:
    try:
        state = state_around(task, step, request.user)
    except Conflict as absent:
        return {"no_state": str(absent)}
    changes = state.changes
    return {"state": state, "changes": changes[:CHANGES_SHOWN], "more_changes": len(changes[CHANGES_SHOWN:])}
