"""Where a page's preview leads: the whole value, or a long answer to read."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from console.admin.pages import page
from console.admin.views import current_user
from console.policy.roles import Verb
from console.queries.access import tasks_for
from console.queries.whole_values import task_with_value, whole_answer
from console.templatetags.console import markdown


@page("values/<str:digest>/", name="value", roles=Verb.ENTER)
def value(request: HttpRequest, digest: str) -> HttpResponse:
    """The filters that draw a preview do not know its task."""
    url = reverse("api:value", args=[task_with_value(current_user(request), digest).pk, digest])
    return redirect(f"{url}?as=image" if request.GET.get("as") == "image" else url)


@page("tasks/<uuid:task_id>/whole-answer/", name="whole_answer", roles=Verb.ENTER)
def answer(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(tasks_for(request.user).only("answer", "requester", "thread"), pk=task_id)
    return HttpResponse(markdown(whole_answer(current_user(request), task)))
