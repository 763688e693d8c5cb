"""The steps that a task's page lists."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from console.admin.pages import page
from console.admin.views import int_or_zero
from console.models import Call, Task
from console.playback.outline import Outline
from console.playback.questions import questions_of
from console.playback.steps import step_at
from console.policy.roles import Verb
from console.queries.access import can, tasks_for
from console.queries.pruned import pruned_parts

BATCH = 300


@page("tasks/<uuid:task_id>/steps/", name="steps", roles=Verb.ENTER)
def steps(request: HttpRequest, task_id: UUID) -> HttpResponse:
    """Render the rows that have changed since the event `after`."""
    task = _get_task(request, task_id)
    after, start = (int_or_zero(request.GET.get(name)) for name in ("after", "start"))
    # The first batch is small, so that it shows at once. Each one costs a reading of the whole tree.
    limit = max(BATCH, task.last_seq // 10) if start else BATCH
    rows, rest = Outline(task).changed_rows(after, start=start, limit=limit)
    context = {"task": task, "rows": rows, "rest": rest, "may_fork": _may_fork(request, task)}
    return render(request, "console/tasks/steps/batch.html", context)


@page("tasks/<uuid:task_id>/steps/details/", name="step_details", roles=Verb.ENTER)
def step_details(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = _get_task(request, task_id)
    step = step_at(task, int_or_zero(request.GET.get("step")) or 1, questions_of(task), or_stream=True)
    context = {"task": task, "step": step, "may_fork": _may_fork(request, task)}
    return render(request, "console/tasks/steps/details.html", context)


def _get_task(request: HttpRequest, task_id: UUID) -> Task:
    return get_object_or_404(tasks_for(request.user).only("last_seq", "status", "lease_until"), pk=task_id)


def _may_fork(request: HttpRequest, task: Task) -> bool:
    return can(request.user, Verb.STEER) and not (task.ended and pruned_parts(task))


@page("tasks/<uuid:task_id>/calls/<int:call_id>/prompt/", name="prompt", roles=Verb.ENTER)
def prompt(request: HttpRequest, task_id: UUID, call_id: int) -> HttpResponse:
    calls = Call.objects.filter(task__in=tasks_for(request.user), kind=Call.Kind.MODEL).defer("result")
    call = get_object_or_404(calls, task=task_id, pk=call_id)
    return render(request, "console/tasks/steps/prompt.html", {"prompt": call.prompt_messages()})
