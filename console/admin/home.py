"""The dashboard: what needs a person, and then the figures."""

from typing import Any

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_safe

from console.admin.approvals.detail import visible_approvals
from console.admin.charts import build_charts, level_marks
from console.admin.figure_tables import tool_table, usage_tables
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.searches import RANGE_NAMES
from console.admin.tasks.start import start_form_context
from console.admin.tasks.task_list import listed_tasks
from console.admin.views import current_user, render_page
from console.models import Agent, Approval
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Verb
from console.queries import repeated_actions
from console.queries.access import approvals_for, can
from console.queries.approval_context import approval_contexts
from console.queries.dashboard import (
    DEFAULT_RANGE,
    RANGES,
    figures_for,
    period_starts,
    unfinished_task_counts,
)
from console.queries.failures import MAX_FAILURES, failed_tasks
from console.queries.touches import with_rules_to_fix

MAX_TODO_ITEMS = 5


@page("", name="index", roles=Verb.ENTER, sidebar=Link(gettext_lazy("Home"), "home", position=10))
@require_safe
def home(request: HttpRequest) -> HttpResponse:
    tasks = listed_tasks(request).filter(background=False)
    agents = with_rules_to_fix(Agent.objects.active())
    agents_to_fix = agents.exclude(unclassed=0, writing_nodes=0, unreviewed=0, load_error="")
    doubt_first = Case(When(kind=Approval.Kind.IN_DOUBT, then=0), default=1)
    # Pick the ids before joining. With the joins, PostgreSQL's plan for the LIMIT reads every approval.
    urgent = approvals_for(request.user).filter(status=Approval.Status.PENDING).order_by(doubt_first, "pk")
    approvals = list(
        visible_approvals(request)
        .filter(pk__in=urgent.values("pk")[:MAX_TODO_ITEMS])
        .order_by(doubt_first, "pk")
    )
    return render_page(
        request,
        "console/home.html",
        _("Home"),
        approvals=approvals,
        likely_repeats={
            approval.pk for approval in approvals if approval.repeat in repeated_actions.LIKELY_REPEATS
        },
        with_newer_messages={pk for pk, context in approval_contexts(approvals).items() if context.later},
        manual=tasks.filter(status=Status.MANUAL).order_by("created_at")[:MAX_TODO_ITEMS],
        paused=tasks.filter(status=Status.HELD, stop_reason=Reason.PAUSED).order_by("created_at")[
            :MAX_TODO_ITEMS
        ],
        agents_to_fix=agents_to_fix.order_by("name") if can(request.user, Verb.CONFIGURE) else [],
        tasks=tasks[:10],
        failed={name: _failure_count(request, name) for name in ("1h", DEFAULT_RANGE)},
        **(
            {"now": unfinished_task_counts(current_user(request))}
            if "X-Live" in request.headers
            else _figures_context(request) | start_form_context(request)
        ),
    )


def _failure_count(request: HttpRequest, range_name: str) -> dict[str, Any]:
    count = failed_tasks(request.user, period_starts(range_name)[0])[: MAX_FAILURES + 1].count()
    return {"count": count, "text": f"{MAX_FAILURES:,}+" if count > MAX_FAILURES else f"{count:,}"}


@page("figures/", name="figures", roles=Verb.ENTER)
def figures(request: HttpRequest) -> HttpResponse:
    """Render the part of the page that static/console/dashboard.js refreshes."""
    return render(request, "console/figures.html", _figures_context(request))


def _figures_context(request: HttpRequest) -> dict[str, Any]:
    range_name = request.GET.get("range", "")
    found = figures_for(current_user(request), range_name if range_name in RANGES else DEFAULT_RANGE)
    chart_list = build_charts(found)
    period_values = zip(*(chart.period_values for chart in chart_list), strict=True)
    return {
        "now": found.now,
        "figures": found,
        "ranges": RANGE_NAMES,
        "charts": chart_list,
        "marks": level_marks(found),
        "periods": list(zip((period.start for period in found.periods), period_values, strict=True)),
        "tables": usage_tables(found),
        "tool_table": tool_table(found),
        "may_configure": can(request.user, Verb.CONFIGURE),  # A refresh of the figures has no `may`.
    }
