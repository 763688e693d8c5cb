"""The task list and its search."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.actions.access import tasks_for
from console.actions.scans import Scan
from console.actions.search import search_tasks
from console.admin import wording
from console.admin.searches import search_page
from console.admin.views import user_of
from console.api.filters import TaskFilter
from console.models import Task
from console.policy.lifecycle import Status

_UNUSED = ("input", "output", "answer")
_FOLDED = ("stop_reason", "mode", "user", "tool", "since", "until", "background")


def listed_tasks(request: HttpRequest) -> QuerySet[Task]:
    tasks = tasks_for(request.user).select_related("agent", "requester")
    return tasks.defer(*_UNUSED, "agent__input_schema", "agent__load_error")


def task_list(request: HttpRequest) -> HttpResponse:
    user, mine = user_of(request), bool(request.GET.get("mine"))

    def search(**asked: Any) -> Scan[Task]:
        if mine:
            asked["user"] = user.username
        return search_tasks(user, unused=_UNUSED, **asked)

    return search_page(
        request,
        "tasks",
        _("Tasks"),
        TaskFilter,
        search,
        statuses=Status.values,
        reasons=wording.STOP_REASONS,
        modes=Task.Mode.values,
        unfolded=any(request.GET.get(name) for name in _FOLDED),
    )
