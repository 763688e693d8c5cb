"""The dashboard's tables. Each has a row for what it does not name, so that it adds up to the charts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from console.models import Tally
from console.queries.dashboard import Breakdown, Figures
from console.queries.people import is_person
from console.releases.actions.evaluations import REQUESTER_USERNAME as EVALUATIONS_USERNAME
from console.server.actions.accounts import END_USERS_USERNAME

_NOT_PEOPLE = {
    END_USERS_USERNAME: gettext_lazy("Clients' end users, together"),
    EVALUATIONS_USERNAME: gettext_lazy("Evaluation runs"),
}
_NOT_TOOLS = {
    "(question)": gettext_lazy("Agents' own questions"),
    "(budget)": gettext_lazy("Requests for more budget"),
    "(in_doubt)": gettext_lazy("Actions in doubt"),
}


@dataclass(frozen=True)
class Row:
    label: Any
    sums: Tally
    url: str = ""
    is_name: bool = True  # Or else the label describes the row.


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    rows: list[Row]
    total: Tally


def usage_tables(figures: Figures) -> list[Table]:
    return [
        _table("agent", _("By agent"), figures.agents, lambda sums: _searched("agent", sums)),
        _table("model", _("By model"), figures.models, lambda sums: Row(sums.name, sums)),
        _table("user", _("By user"), figures.users, _user_row),
    ]


def tool_table(figures: Figures) -> Table:
    def row(sums: Tally) -> Row:
        is_tool = sums.name not in _NOT_TOOLS
        return _searched("tool", sums) if is_tool else Row(_NOT_TOOLS[sums.name], sums, is_name=False)

    table = _table("tool", _("What asks for approval"), figures.tools, row)
    for sums in (table.total, *(one.sums for one in table.rows)):
        sums.submitted = figures.total.submitted  # So that the rows add up to the approvals per task.
    return table


def _table(key: str, title: str, breakdown: Breakdown, build_row: Callable[[Tally], Row]) -> Table:
    rows = [build_row(sums) for sums in breakdown.rows]
    if key == "user":
        rows.sort(key=lambda row: not row.is_name)
    if count := breakdown.rest_count:
        label = ngettext("%(count)d other", "%(count)d others", count) % {"count": count}
        rows.append(Row(label, breakdown.rest, is_name=False))
    return Table(key, title, rows, breakdown.total)


def _searched(parameter: str, sums: Tally) -> Row:
    return Row(sums.name, sums, reverse("admin:tasks", query={parameter: sums.name}))


def _user_row(sums: Tally) -> Row:
    if sums.name.startswith("#"):
        return Row(_("An erased user"), sums, is_name=False)
    if is_person(User(username=sums.name)):
        return _searched("user", sums)
    return Row(_NOT_PEOPLE.get(sums.name, _("The console itself")), sums, is_name=False)
