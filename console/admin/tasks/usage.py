"""Meters for a task's use of its budget and tool limits."""

from dataclasses import dataclass

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count
from django.utils.translation import gettext as _

from console.models import Task
from console.templatetags.console import dollars


@dataclass(frozen=True)
class Meter:
    label: str
    used: str
    limit: str = ""
    percent: int | None = None  # None if there is no limit, or what is used is unknown.
    unit: str = ""


def _percent(used: float, limit: float) -> int:
    return min(100, int(100 * used / limit)) if limit else 100


def _count_meter(label: str, used: int, limit: int, unit: str = "") -> Meter:
    return Meter(label, intcomma(used), f"{intcomma(limit)} {unit}".strip(), _percent(used, limit), unit)


def budget_meters(task: Task) -> list[Meter]:
    budget = task.budget
    meters = [
        _count_meter(_("Steps"), task.steps, budget.steps),
        _count_meter(_("Model calls"), task.model_calls, budget.model_calls),
        _count_meter(_("Tokens"), task.tokens, budget.tokens),
        _cost_meter(task),
        _count_meter(_("Running time"), round(task.running_seconds), budget.seconds, _("s")),
    ]
    # One that ended before budgets were kept may have had another than today's.
    return (
        [Meter(one.label, f"{one.used} {one.unit}".strip()) for one in meters]
        if task.ended and not task.final_limits
        else meters
    )


def _cost_meter(task: Task) -> Meter:
    used = dollars(task.cost)
    if task.cost is None and task.known_cost:
        used = _("%(known)s + unknown") % {"known": dollars(task.known_cost)}
    if (limit := task.cost_limit) is None:
        return Meter(_("Cost"), used)
    percent = None if task.cost is None else _percent(float(task.cost), float(limit))
    return Meter(_("Cost"), used, dollars(limit), percent)


def tool_meters(task: Task) -> list[Meter]:
    """Return a meter for each tool that has a call limit and that the task has called.

    An ended task's has only the count, since the limit may have been another then.
    """
    rules = task.agent.rules.exclude(max_calls=None).values_list("kind", "name", "max_calls")
    limits = {(kind, name): limit or 0 for kind, name, limit in rules}
    calls = task.calls.filter(name__in=[name for _kind, name in limits]).values_list("kind", "name")
    return [
        Meter(name, intcomma(count))
        if task.ended
        else _count_meter(name, count, limits[kind, name] * task.allowances)
        for kind, name, count in calls.annotate(count=Count("pk")).order_by("name")
        if (kind, name) in limits
    ]
