"""The steps that a task's page lists."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from console.admin.pages import page
from console.admin.views import int_or_zero
from console.models import Call, Task
from console.playback.steps import Step, complete_from_ledger, group_into_steps
from console.policy.roles import Verb
from console.queries.access import can, tasks_for
from console.queries.pruned import pruned_parts

BATCH = 200


def steps_after(task: Task, after: int) -> tuple[list[Step], int]:
    """Return the full steps that the next batch of events starts or changes, and the last `seq` read."""
    new = list(task.events.filter(seq__gt=after)[:BATCH])
    places = {event.data["place"] for event in new if event.kind.startswith("node.")}
    calls = {event.data["call"] for event in new if "call" in event.data}
    same_steps = Q(kind__startswith="node.", data__place__in=places) | Q(data__call__in=calls)
    same_steps |= Q(
        kind="custom", data__place__in={event.data["place"] for event in new if event.kind == "custom"}
    )
    found = group_into_steps([*task.events.filter(same_steps, seq__lte=after), *new])
    complete_from_ledger(task, found, calls)
    return list(found.values()), new[-1].seq if new else after


@page("tasks/<uuid:task_id>/steps/", name="steps", roles=Verb.ENTER)
def steps(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(tasks_for(request.user).only("last_seq", "status"), pk=task_id)
    found, seq = steps_after(task, int_or_zero(request.GET.get("after")))
    may_fork = can(request.user, Verb.STEER) and not (task.ended and pruned_parts(task))
    context = {"task": task, "steps": found, "seq": seq, "may_fork": may_fork}
    return render(request, "console/tasks/steps/batch.html", context)


@page("tasks/<uuid:task_id>/calls/<int:call_id>/prompt/", name="prompt", roles=Verb.ENTER)
def prompt(request: HttpRequest, task_id: UUID, call_id: int) -> HttpResponse:
    calls = Call.objects.filter(task__in=tasks_for(request.user), kind=Call.Kind.MODEL).defer("result")
    call = get_object_or_404(calls, task=task_id, pk=call_id)
    return render(request, "console/tasks/steps/prompt.html", {"prompt": call.prompt_messages()})
