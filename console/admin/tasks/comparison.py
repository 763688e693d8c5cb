"""The side-by-side comparison of two tasks, and the page that picks the second one."""

import re
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from console.admin.pages import page
from console.admin.views import int_or_zero, render_page
from console.playback.comparison import Comparison
from console.playback.comparison_lines import build_lines, hidden_lines
from console.playback.timeline import MAX_EVENTS
from console.policy.roles import Verb
from console.queries.access import tasks_for
from console.queries.pruned import pruned_parts

PAGE_SIZE = 200
MAX_SUGGESTIONS = 15
_TASK_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SHORT_ID = re.compile(r"\b[0-9a-f]{8}\b", re.IGNORECASE)  # Pages show it after "Task", or the agent's name.


@page("tasks/<uuid:task_id>/compare/<uuid:other_id>/", name="compare", roles=Verb.ENTER)
def compare(request: HttpRequest, task_id: UUID, other_id: UUID) -> HttpResponse:
    tasks = tasks_for(request.user).select_related("agent", "version")
    left, right = (get_object_or_404(tasks, pk=pk) for pk in (task_id, other_id))
    comparison = Comparison(left, right)
    lines, first = build_lines(comparison.rows), comparison.first_row
    first_page = next((line.number for line in lines if first and line.row is first), 0) // PAGE_SIZE + 1
    shown = Paginator(lines, PAGE_SIZE).get_page(int_or_zero(request.GET.get("page")) or first_page)
    return render_page(
        request,
        "console/tasks/playback/compare.html",
        _("Compare %(left)s with %(right)s") % {"left": left.short_id, "right": right.short_id},
        comparison=comparison,
        pair=[left, right],
        first=first,
        first_page=first_page,
        rows=shown,
        hidden=hidden_lines(shown),
        differing=sum(bool(row.differs) for row in comparison.rows),
        redacted=left.redacted or right.redacted,
        max_events=MAX_EVENTS,
    )


@page("tasks/<uuid:task_id>/compare/", name="compare_with", roles=Verb.ENTER)
def choose(request: HttpRequest, task_id: UUID) -> HttpResponse:
    tasks = tasks_for(request.user).select_related("agent").defer("input", "output", "answer")
    task = get_object_or_404(tasks, pk=task_id)
    query = request.GET.get("with", "").strip()
    named = list(tasks.filter(_named_by(query))[:MAX_SUGGESTIONS])
    if len(named) == 1:
        return redirect("admin:compare", task.pk, named[0].pk)
    related = [*tasks.filter(reruns=task), *tasks.filter(origin=task)[:MAX_SUGGESTIONS]]
    recent = tasks.filter(agent=task.agent).exclude(pk__in=[each.pk for each in (task, *related)])
    return render_page(
        request,
        "console/tasks/playback/choose.html",
        _("Compare task %(id)s with…") % {"id": task.short_id},
        task=task,
        query=query,
        several=bool(named),
        pruned=pruned_parts(task),
        groups=[
            (_("Tasks with that id"), named),
            (_("Its original, replays and forks"), related),
            (_("This agent's latest tasks"), recent[:MAX_SUGGESTIONS]),
        ],
    )


def _named_by(text: str) -> Q:
    if match := _TASK_ID.search(text):
        return Q(pk=match[0])
    if starts := _SHORT_ID.findall(text):
        return Q(pk__range=(UUID(starts[-1].ljust(32, "0")), UUID(starts[-1].ljust(32, "f"))))
    return Q(pk__in=[])
