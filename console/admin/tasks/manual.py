"""The manual queue: tasks that a person must answer."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.actions.tasks.controls import complete_task, hand_back_task
from console.admin.views import FormResult, current_user, form_handler, paginate, post_value, render_page
from console.errors import Conflict, Invalid, NotFound
from console.policy.lifecycle import Status
from console.queries.access import tasks_for


def queue(request: HttpRequest) -> HttpResponse:
    tasks = tasks_for(request.user).filter(status=Status.MANUAL).select_related("agent", "requester")
    oldest_first = tasks.defer("output", "agent__input_schema").order_by("created_at")
    return render_page(
        request, "console/tasks/manual.html", _("Manual queue"), tasks=paginate(request, oldest_first, 100)
    )


@form_handler
def answer(request: HttpRequest, task_id: UUID) -> FormResult:
    complete_task(task_id, post_value(request, "answer"), actor=current_user(request))
    return FormResult(_("The answer is sent, and the task is done."))


@form_handler
def hand_back(request: HttpRequest) -> FormResult:
    """Hand back every selected task that can be, then report those that could not."""
    try:
        task_ids = [UUID(text) for text in request.POST.getlist("task")]
    except ValueError as error:
        raise Invalid(_("That is not a task's id.")) from error
    if not task_ids:
        raise Invalid(_("Select the tasks to hand back."))
    causes = []
    for task_id in task_ids:
        try:
            hand_back_task(task_id, actor=current_user(request))
        except (Conflict, NotFound) as refusal:
            causes.append(str(refusal))
    count = len(task_ids) - len(causes)
    message = ngettext("%(count)d task handed back.", "%(count)d tasks handed back.", count) % {
        "count": count
    }
    if causes:
        raise Conflict(" ".join([message, *dict.fromkeys(causes)] if count else dict.fromkeys(causes)))
    return FormResult(message)
