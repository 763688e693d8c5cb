"""The task detail page."""

from operator import attrgetter
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console import wording
from console.actions.tasks.controls import cancel_task, pause_task, resume_task, retry_task
from console.admin.action_forms import ActionForm, CommandField
from console.admin.approvals.card import build_cards
from console.admin.approvals.detail import pending_approvals
from console.admin.pages import page
from console.admin.tasks.reruns import build_banner
from console.admin.tasks.standing import retry_effect, still_at_l1
from console.admin.tasks.start_fields import AgentChoice, file_limit
from console.admin.tasks.usage import budget_meters, tool_meters
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.db import clock
from console.models import Schedule, Task
from console.policy.lifecycle import UNFINISHED, Status
from console.policy.roles import Verb
from console.queries.access import can, tasks_for
from console.queries.attachments import images_among
from console.queries.outputs import restore_histories
from console.queries.pruned import pruned_message, pruned_parts
from console.queries.threads import replaced_turns
from console.releases.actions.recording import can_become_case

MAX_EARLIER_TURNS = 10
_TASK_COMMANDS = {"pause": pause_task, "resume": resume_task, "cancel": cancel_task, "retry": retry_task}


@page("tasks/<uuid:task_id>/", name="task", roles=Verb.ENTER)
def task_page(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(
        tasks_for(request.user).select_related("agent", "requester", "version"), pk=task_id
    )
    is_requester = task.requester == request.user and can(request.user, Verb.SUBMIT)
    thread = Task.objects.filter(thread=task.thread_id).defer("output")
    earlier = _earlier_turns(task)
    later = thread.filter(number__gt=task.number).order_by("number").first()
    blocked_by_earlier = task.status == Status.QUEUED and any(turn.status in UNFINISHED for turn in earlier)
    status_text = _("Waiting for the thread's earlier task to end.") if blocked_by_earlier else task.stop_text
    pruned = pruned_parts(task) if task.ended else []
    return render_page(
        request,
        "console/tasks/task.html",
        _("Task %(id)s") % {"id": task.short_id},
        task=task,
        status_text=status_text or wording.STATUS_SENTENCES.get(task.status, ""),
        meters=[*budget_meters(task), *tool_meters(task)],
        delayed=task.status == Status.QUEUED and task.not_before > clock.now(),
        cards=build_cards(request, pending_approvals(request).filter(task=task)),
        earlier=earlier,
        later=later,
        replaced=replaced_turns([*earlier, task]) if earlier or later else set(),
        at_l1=still_at_l1([task]) if task.status == Status.MANUAL else set(),
        retry_effect=task.status == Status.FAILED and can(request.user, Verb.STEER) and retry_effect(task),
        schedule=_schedule_of(request, task),
        is_requester=is_requester,
        can_become_case=can_become_case(task),
        pruned=pruned,
        pruned_text=pruned and pruned_message(task, pruned),
        banner=build_banner(task, request.user),
        agent_choice=AgentChoice(task.agent),
        images=images_among([*earlier, task]),
        file_limit=file_limit(),
    )


def _earlier_turns(task: Task) -> list[Task]:
    """A chat's output repeats its whole history, so an output is read only where there is no answer."""
    if task.number == 1:
        return []
    turns = Task.objects.filter(
        thread=task.thread_id, number__range=(task.number - MAX_EARLIER_TURNS, task.number - 1)
    )
    restore_histories(unanswered := [*turns.filter(answer="")], bounded=True)
    return sorted([*turns.exclude(answer="").defer("output"), *unanswered], key=attrgetter("number"))


def _schedule_of(request: HttpRequest, task: Task) -> int | None:
    """Return the id of the schedule that started it, if that still exists and this user may open it."""
    if not (task.schedule_name and can(request.user, Verb.CONFIGURE)):
        return None
    named = Schedule.objects.filter(name=task.schedule_name, agent=task.agent_id)
    return named.values_list("pk", flat=True).first()


@page("tasks/<uuid:task_id>/output/", name="output", roles=Verb.ENTER)
def output(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(tasks_for(request.user).only("output", "requester", "thread"), pk=task_id)
    restore_histories([task])
    return render(request, "console/tasks/output.html", {"task": task, "raw": "raw" in request.GET})


class SteerForm(ActionForm):
    do = CommandField(_TASK_COMMANDS, gettext_lazy("A task can be paused, resumed, cancelled or retried."))


@page("tasks/<uuid:task_id>/steer/", name="steer", roles=Verb.ENTER)
@form_handler
def steer(request: HttpRequest, task_id: UUID) -> FormResult:
    action = _TASK_COMMANDS[SteerForm(request.POST).validated()["do"]]
    action(task_id, actor=current_user(request))
    return FormResult()
