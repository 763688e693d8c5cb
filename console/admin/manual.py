"""The queue of tasks for people to do."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.actions.access import tasks_for
from console.actions.errors import Conflict, Invalid, NotFound
from console.actions.tasks import complete_task, hand_back_task
from console.admin.views import Done, change, page, paged, typed, user_of
from console.policy.lifecycle import Status


def queue(request: HttpRequest) -> HttpResponse:
    tasks = tasks_for(request.user).filter(status=Status.MANUAL).select_related("agent", "requester")
    oldest_first = tasks.defer("output", "agent__input_schema").order_by("created_at")
    return page(request, "manual", _("Manual queue"), tasks=paged(request, oldest_first, 100))


@change
def answer(request: HttpRequest, task_id: UUID) -> Done:
    complete_task(task_id, typed(request, "answer"), actor=user_of(request))
    return Done(_("The answer is sent, and the task is done."))


@change
def hand_back(request: HttpRequest) -> Done:
    """One task that cannot go back does not keep the others."""
    try:
        chosen = [UUID(text) for text in request.POST.getlist("task")]
    except ValueError as error:
        raise Invalid(_("That is not a task's id.")) from error
    if not chosen:
        raise Invalid(_("Select the tasks to hand back."))
    causes = []
    for task_id in chosen:
        try:
            hand_back_task(task_id, actor=user_of(request))
        except (Conflict, NotFound) as refusal:
            causes.append(str(refusal))
    count = len(chosen) - len(causes)
    done = ngettext("%(count)d task handed back.", "%(count)d tasks handed back.", count) % {"count": count}
    if causes:
        raise Conflict(" ".join([done, *dict.fromkeys(causes)] if count else dict.fromkeys(causes)))
    return Done(done)
