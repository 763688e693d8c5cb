"""The dashboard's figures. They come from rollups, so their cost does not grow with the number of tasks."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import CharField, Count, F, Min, Q, QuerySet, Sum
from django.db.models.functions import Cast

from console.db import clock
from console.models import LevelChange, Tally
from console.policy.lifecycle import UNFINISHED, Status
from console.policy.roles import Verb
from console.queries.access import can, tasks_for

Span, Facet = Tally.Span, Tally.Facet

# Each range's period length and number of periods. The last period is still in progress.
RANGES = {"1h": (Span.MINUTE, 60), "24h": (Span.HOUR, 24), "7d": (Span.DAY, 7), "30d": (Span.DAY, 30)}
DEFAULT_RANGE = "24h"
MAX_NAMES = 20
MAX_LEVEL_CHANGES = 50
# Ordering by cost would put unpriced models last.
_MOST_TOKENS = ((F("all_input_tokens") + F("all_output_tokens")).desc(), "-all_succeeded")


@dataclass(frozen=True)
class Breakdown:
    """Sums by name. `rows` and `rest` add up to `total`."""

    rows: list[Tally] = field(default_factory=list)  # The largest.
    rest: Tally = field(default_factory=Tally)
    rest_count: int = 0
    total: Tally = field(default_factory=Tally)


@dataclass(frozen=True)
class Figures:
    now: dict[str, Any]
    range: str
    since: datetime
    period_seconds: int
    total: Tally
    periods: list[Tally]
    agents: Breakdown
    models: Breakdown
    users: Breakdown
    tools: Breakdown
    level_changes: list[LevelChange]


def unfinished_task_counts(user: User) -> dict[str, Any]:
    """Count the unfinished tasks by status, using the status index."""
    tasks = tasks_for(user).filter(status__in=UNFINISHED, background=False)
    return tasks.aggregate(
        **{status.value: Count("pk", filter=Q(status=status)) for status in UNFINISHED},
        queued_since=Min("not_before", filter=Q(status=Status.QUEUED, not_before__lte=clock.now())),
    )


def period_starts(range_name: str) -> list[datetime]:
    span, count = RANGES[range_name]
    newest = span.start_of(clock.now())
    return [newest - timedelta(seconds=span * back) for back in reversed(range(count))]


def figures_for(user: User, range_name: str) -> Figures:
    span, starts, observer = RANGES[range_name][0], period_starts(range_name), can(user, Verb.OBSERVE)
    rollups = Tally.objects.filter(
        span=span, audience=Tally.EVERYONE if observer else user.pk, start__range=(starts[0], starts[-1])
    )
    stored = {rollup.start: rollup for rollup in rollups.filter(facet=Facet.TOTAL)}
    periods, total = [stored.get(start) or Tally(start=start) for start in starts], Tally()
    now = unfinished_task_counts(user)
    # Correct even if no worker is running.
    periods[-1].add(Tally(queued=now["queued"], running=now["running"]))
    for period in periods:
        total.add(period)
    return Figures(
        now=now,
        range=range_name,
        since=starts[0],
        period_seconds=span,
        total=total,
        periods=periods,
        agents=_by_name(rollups.filter(facet=Facet.AGENT), *_MOST_TOKENS),
        models=_by_name(rollups.filter(facet=Facet.MODEL), *_MOST_TOKENS),
        users=_with_usernames(_by_name(rollups.filter(facet=Facet.USER), *_MOST_TOKENS))
        if observer
        else Breakdown(),
        tools=_by_name(rollups.filter(facet=Facet.TOOL), "-all_approvals"),
        level_changes=_level_changes(starts[0], observer),
    )


def _by_name(rollups: QuerySet[Tally], *order: Any) -> Breakdown:
    sums = rollups.values_list("name").annotate(**{f"all_{name}": Sum(name) for name in Tally.SUMS})
    rows = list(sums.order_by(*order, "name"))

    def added(part: list[Any], name: str = "") -> Tally:
        figures = zip(*(row[1:] for row in part), strict=True)
        return Tally(name=name, **dict(zip(Tally.SUMS, map(sum, figures), strict=False)))

    largest, rest = rows[:MAX_NAMES], rows[MAX_NAMES:]
    return Breakdown([added([row], row[0]) for row in largest], added(rest), len(rest), added(rows))


def _with_usernames(users: Breakdown) -> Breakdown:
    accounts = User.objects.filter(pk__in=[rollup.name for rollup in users.rows])
    names = dict(accounts.values_list(Cast("pk", CharField()), "username"))
    for rollup in users.rows:
        rollup.name = names.get(rollup.name, f"#{rollup.name}")
    return users


def _level_changes(since: datetime, observer: bool) -> list[LevelChange]:
    newest = LevelChange.objects.select_related("agent").only(
        "agent__name", "level", "previous", "reason", "by", "at"
    )
    changes = [change for change in newest[:MAX_LEVEL_CHANGES] if change.at >= since][::-1]
    if not observer:  # Only observers may read who changed the level, and why.
        for change in changes:
            change.by = change.reason = ""
    return changes
