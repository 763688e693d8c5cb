"""The list of threads."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework import serializers

from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.searches import search_page
from console.admin.views import current_user
from console.api.inputs import Choice, Input
from console.models import Task
from console.policy.lifecycle import Status
from console.policy.roles import Verb
from console.queries.keyset_pagination import Scan
from console.queries.threads import search_threads


class ThreadFilter(Input):
    q = serializers.CharField(required=False)
    agent = serializers.CharField(required=False)
    status = Choice(Status.choices, required=False)
    user = serializers.CharField(required=False)
    mine = serializers.BooleanField(default=False)
    several = serializers.BooleanField(default=False)


@page(
    "threads/", name="threads", roles=Verb.ENTER, sidebar=Link(gettext_lazy("Threads"), "forum", position=45)
)
def thread_list(request: HttpRequest) -> HttpResponse:
    user = current_user(request)

    def search(*, mine: bool, several: bool, **criteria: Any) -> Scan[Task]:
        return search_threads(
            user, requester=user.username if mine else "", several_turns=several, **criteria
        )

    return search_page(
        request, "console/tasks/threads.html", _("Threads"), ThreadFilter, search, statuses=Status.values
    )
