"""Two tasks side by side, and choosing the second."""

import re
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from console.actions.access import tasks_for
from console.admin.views import page, whole_number
from console.playback.comparison import Comparison
from console.playback.timeline import MOST_EVENTS

ROWS = 200
OFFERED = 15
_TASK_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def compare(request: HttpRequest, task_id: UUID, other_id: UUID) -> HttpResponse:
    tasks = tasks_for(request.user).select_related("agent", "version")
    left, right = (get_object_or_404(tasks, pk=pk) for pk in (task_id, other_id))
    comparison = Comparison(left, right)
    first_page = (comparison.first or 0) // ROWS + 1
    return page(
        request,
        "playback/compare",
        _("Compare %(left)s with %(right)s") % {"left": left.short_id, "right": right.short_id},
        comparison=comparison,
        pair=[left, right],
        first=comparison.first_row,
        first_page=first_page,
        rows=Paginator(comparison.rows, ROWS).get_page(whole_number(request.GET.get("page")) or first_page),
        differing=sum(bool(row.differs) for row in comparison.rows),
        redacted=left.redacted or right.redacted,
        most_events=MOST_EVENTS,
    )


def choose(request: HttpRequest, task_id: UUID) -> HttpResponse:
    tasks = tasks_for(request.user).select_related("agent").defer("input", "output", "answer")
    task = get_object_or_404(tasks, pk=task_id)
    typed = request.GET.get("with", "").strip()
    if (named := _TASK_ID.search(typed)) and (other := tasks.filter(pk=named[0]).first()):
        return redirect("admin:compare", task.pk, other.pk)
    related = [*tasks.filter(reruns=task), *tasks.filter(origin=task)[:OFFERED]]
    recent = tasks.filter(agent=task.agent).exclude(pk__in=[each.pk for each in (task, *related)])
    return page(
        request,
        "playback/choose",
        _("Compare task %(id)s with…") % {"id": task.short_id},
        task=task,
        typed=typed,
        groups=[
            (_("Its original, replays and forks"), related),
            (_("This agent's latest tasks"), recent[:OFFERED]),
        ],
    )
