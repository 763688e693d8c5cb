"""The manual queue: tasks that a person must answer."""

from uuid import UUID

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from console.actions.tasks.controls import complete_task, hand_back_task
from console.admin.action_forms import ActionForm, ListField, TextField
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.tasks.standing import still_at_l1
from console.admin.views import FormResult, current_user, form_handler, paginate, render_page
from console.errors import Conflict, NotFound
from console.policy.lifecycle import Status
from console.policy.roles import Verb
from console.queries.access import tasks_for


class AnswerForm(ActionForm):
    answer = TextField()


class HandBackForm(ActionForm):
    task = ListField()

    def clean_task(self) -> list[UUID]:
        if not self.cleaned_data["task"]:
            raise ValidationError(_("Select the tasks to hand back."))
        try:
            return [UUID(text) for text in self.cleaned_data["task"]]
        except ValueError as error:
            raise ValidationError(_("That is not a task's id.")) from error


@page(
    "manual/",
    name="manual",
    roles=Verb.ENTER,
    sidebar=Link(gettext_lazy("Manual queue"), "support_agent", position=30),
)
def queue(request: HttpRequest) -> HttpResponse:
    tasks = tasks_for(request.user).filter(status=Status.MANUAL).select_related("agent", "requester")
    oldest_first = tasks.defer("output", "agent__input_schema").order_by("created_at")
    found = paginate(request, oldest_first, 100)
    return render_page(
        request, "console/tasks/manual.html", _("Manual queue"), tasks=found, at_l1=still_at_l1(found.rows)
    )


@page("tasks/<uuid:task_id>/answer/", name="answer", roles=Verb.ENTER)
@form_handler
def answer(request: HttpRequest, task_id: UUID) -> FormResult:
    complete_task(task_id, AnswerForm(request.POST).validated()["answer"], actor=current_user(request))
    return FormResult(_("The answer is sent, and the task is done."))


@page("manual/hand-back/", name="hand_back", roles=Verb.ENTER)
@form_handler
def hand_back(request: HttpRequest) -> FormResult:
    """Hand back every selected task that can be, then report those that could not."""
    task_ids, causes = HandBackForm(request.POST).validated()["task"], []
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
