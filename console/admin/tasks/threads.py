"""The list of threads."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import current_user, render_page
from console.errors import Invalid
from console.policy.lifecycle import Status
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.queries.threads import search_threads

PAGE_SIZE = 50
_FILTERS = ("q", "agent", "status", "user", "mine", "several")


@page(
    "threads/", name="threads", roles=Verb.ENTER, sidebar=Link(gettext_lazy("Threads"), "forum", position=45)
)
def thread_list(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    given = {name: sanitize_text(request.GET.get(name, "")).strip() for name in _FILTERS}
    context: dict[str, Any] = {"statuses": Status.values, "filtered": any(given.values())}
    try:
        if (status := given["status"].lower()) not in ("", *Status.values):
            raise Invalid(_("A task has no status “%(status)s”.") % {"status": given["status"][:60]})
        context["found"] = search_threads(
            user,
            q=given["q"],
            agent=given["agent"],
            status=status,
            user=given["user"],
            requester=user.username if given["mine"] else "",
            several_turns=bool(given["several"]),
        ).page(request.GET.get("cursor", ""), PAGE_SIZE)
    except Invalid as error:
        context["filter_error"] = str(error)
    response = render_page(request, "console/tasks/threads.html", _("Threads"), **context)
    response.status_code = 400 if "filter_error" in context else 200
    return response
