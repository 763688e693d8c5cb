"""A task's own page."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext as _

from console.actions.access import can, tasks_for
from console.actions.errors import Invalid
from console.actions.operations.pruned import in_words, pruned_parts
from console.actions.releases.recording import can_become_case
from console.actions.tasks import cancel_task, pause_task, resume_task, retry_task
from console.admin import wording
from console.admin.approvals import drawn, pending_cards
from console.admin.reruns import banner_of
from console.admin.start import Startable
from console.admin.usage import budget_meters, tool_meters
from console.admin.views import Done, change, page, typed, user_of
from console.models import Task
from console.policy.lifecycle import UNFINISHED, Status
from console.policy.roles import Verb

EARLIER_TURNS = 10
_STEERING = {"pause": pause_task, "resume": resume_task, "cancel": cancel_task, "retry": retry_task}


def task_page(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(
        tasks_for(request.user).select_related("agent", "requester", "version"), pk=task_id
    )
    own = task.requester == request.user and can(request.user, Verb.SUBMIT)
    thread = Task.objects.filter(thread=task.thread_id).defer("output")
    earlier = list(thread.filter(number__lt=task.number).order_by("-number")[:EARLIER_TURNS])[::-1]
    behind = task.status == Status.QUEUED and any(turn.status in UNFINISHED for turn in earlier)
    sentence = _("Waiting for the thread's earlier task to end.") if behind else task.stop_detail
    pruned = pruned_parts(task) if task.ended else []
    return page(
        request,
        "task",
        _("Task %(id)s") % {"id": task.short_id},
        task=task,
        sentence=sentence or wording.STATUS_SENTENCES.get(task.status, ""),
        meters=[*budget_meters(task), *tool_meters(task)],
        held_back=task.status == Status.QUEUED and task.not_before > timezone.now(),
        cards=drawn(request, pending_cards(request).filter(task=task)),
        earlier=earlier,
        later=thread.filter(number__gt=task.number).order_by("number").first(),
        own=own,
        can_become_case=can_become_case(task),
        pruned=pruned,
        why_empty=pruned and in_words(pruned),
        banner=banner_of(task, request.user),
        startable=Startable(task.agent),
    )


@change
def steer(request: HttpRequest, task_id: UUID) -> Done:
    if (action := _STEERING.get(typed(request, "do"))) is None:
        raise Invalid(_("A task can be paused, resumed, cancelled or retried."))
    action(task_id, actor=user_of(request))
    return Done()
