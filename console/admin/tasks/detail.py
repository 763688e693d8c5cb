"""The task detail page."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console import wording
from console.actions.tasks.controls import cancel_task, pause_task, resume_task, retry_task
from console.admin.action_forms import ActionForm, CommandField
from console.admin.approvals.detail import build_cards, pending_approvals
from console.admin.pages import page
from console.admin.tasks.reruns import build_banner
from console.admin.tasks.start_fields import AgentChoice, file_limit
from console.admin.tasks.usage import budget_meters, tool_meters
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.db import clock
from console.models import Task
from console.policy.lifecycle import UNFINISHED, Status
from console.policy.roles import Verb
from console.queries.access import can, tasks_for
from console.queries.attachments import images_among
from console.queries.pruned import pruned_message, pruned_parts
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
    earlier = list(thread.filter(number__lt=task.number).order_by("-number")[:MAX_EARLIER_TURNS])[::-1]
    blocked_by_earlier = task.status == Status.QUEUED and any(turn.status in UNFINISHED for turn in earlier)
    status_text = (
        _("Waiting for the thread's earlier task to end.") if blocked_by_earlier else task.stop_detail
    )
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
        later=thread.filter(number__gt=task.number).order_by("number").first(),
        is_requester=is_requester,
        can_become_case=can_become_case(task),
        pruned=pruned,
        pruned_text=pruned and pruned_message(task, pruned),
        banner=build_banner(task, request.user),
        agent_choice=AgentChoice(task.agent),
        images=images_among([*earlier, task]),
        file_limit=file_limit(),
    )


class SteerForm(ActionForm):
    do = CommandField(_TASK_COMMANDS, gettext_lazy("A task can be paused, resumed, cancelled or retried."))


@page("tasks/<uuid:task_id>/steer/", name="steer", roles=Verb.ENTER)
@form_handler
def steer(request: HttpRequest, task_id: UUID) -> FormResult:
    action = _TASK_COMMANDS[SteerForm(request.POST).validated()["do"]]
    action(task_id, actor=current_user(request))
    return FormResult()
