"""The task list and its search."""

from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console import wording
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.searches import search_page
from console.admin.views import current_user
from console.api.filters import TaskFilter
from console.models import Task
from console.policy.lifecycle import Status
from console.policy.roles import Verb
from console.queries.access import tasks_for
from console.queries.filter_choices import task_filter_choices
from console.queries.keyset_pagination import Scan
from console.queries.search import BULKY_FIELDS, search_tasks

_MORE_FILTERS = ("stop_reason", "mode", "user", "metadata", "tool", "since", "until", "background")


def listed_tasks(request: HttpRequest) -> QuerySet[Task]:
    tasks = tasks_for(request.user).select_related("agent", "requester")
    return tasks.defer(*BULKY_FIELDS, "agent__input_schema", "agent__context_schema", "agent__load_error")


@page("tasks/", name="tasks", roles=Verb.ENTER, sidebar=Link(gettext_lazy("Tasks"), "list_alt", position=40))
def task_list(request: HttpRequest) -> HttpResponse:
    user, mine = current_user(request), bool(request.GET.get("mine"))

    def search(**criteria: Any) -> Scan[Task]:
        if mine:
            criteria["requester"] = user.username
        return search_tasks(user, **criteria)

    return search_page(
        request,
        "console/tasks/tasks.html",
        _("Tasks"),
        TaskFilter,
        search,
        partial(task_filter_choices, user),
        statuses=Status.values,
        reasons=wording.STOP_REASONS,
        modes=Task.Mode.values,
        requester=user.username if mine else request.GET.get("requester"),
        more_filters_open=any(request.GET.get(name) for name in _MORE_FILTERS),
    )
