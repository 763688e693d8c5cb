"""The player that steps through a task."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from console.admin.pages import page
from console.admin.tasks.reruns import build_banner
from console.admin.views import int_or_zero, render_page
from console.errors import Conflict
from console.models import Call, Task
from console.playback.node_names import plain_name
from console.playback.questions import questions_of
from console.playback.state import state_around
from console.playback.steps import Step, step_at, steps_for_calls, written_at
from console.playback.timeline import MAX_EVENTS, Timeline
from console.policy.roles import Verb
from console.queries.access import can, tasks_for

MAX_CALLS = 10
MAX_MESSAGES = 4
MAX_CHANGES = 50


@page("tasks/<uuid:task_id>/play/", name="play", roles=Verb.ENTER)
def play(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = _get_task(request, task_id)
    timeline = Timeline(task)
    drawing = timeline.drawing()
    return render_page(
        request,
        "console/tasks/playback/play.html",
        _("Step through task %(id)s") % {"id": task.short_id},
        task=task,
        banner=build_banner(task, request.user),
        timeline=timeline,
        drawing=drawing | {"names": [*map(plain_name, drawing["nodes"])]},
        max_events=MAX_EVENTS,
    )


@page("tasks/<uuid:task_id>/play/step/", name="play_step", roles=Verb.ENTER)
def step_panel(request: HttpRequest, task_id: UUID) -> HttpResponse:
    """Render the panel beside the waterfall. It reads only this step's events, so long tasks stay fast."""
    task = _get_task(request, task_id)
    questions = questions_of(task)
    step = step_at(task, int_or_zero(request.GET.get("step")) or 1, questions)
    if "whole" in request.GET:
        return render(request, "console/tasks/playback/state.html", _state_context(request, task, step))
    calls = task.calls.filter(place=step.place) if step.kind == "node" else task.calls.none()
    ids = list(calls.values_list("pk", flat=True)[: MAX_CALLS + 1])
    steps = [step, *(steps_for_calls(task, ids[:MAX_CALLS], questions) if ids else [])]
    if step.kind == "node" and (written := written_at(task, step.place)):
        steps.append(written)
    context = {
        "task": task,
        "step": step,
        "steps_with_prompts": [(each, _last_prompt_messages(task, each)) for each in steps],
        "more_calls": len(ids) > MAX_CALLS,
        "may_fork": can(request.user, Verb.STEER) and task.steps,
        **({} if step.kind == "note" else _state_context(request, task, step)),
    }
    return render(request, "console/tasks/playback/step.html", context)


def _get_task(request: HttpRequest, task_id: UUID) -> Task:
    return get_object_or_404(tasks_for(request.user).select_related("agent").defer("output"), pk=task_id)


def _last_prompt_messages(task: Task, step: Step) -> list[dict[str, Any]]:
    calls = task.calls.filter(kind=Call.Kind.MODEL).only("prompt", "task")
    call = calls.filter(pk=step.facts["call"]).first() if step.kind == "model" else None
    return call.prompt_messages(newest=MAX_MESSAGES) if call else []


def _state_context(request: HttpRequest, task: Task, step: Step) -> dict[str, Any]:
    try:
        state = state_around(task, step, request.user)
    except Conflict as error:
        return {"no_state": str(error)}
    changes = state.changes
    return {"state": state, "changes": changes[:MAX_CHANGES], "more_changes": len(changes[MAX_CHANGES:])}
