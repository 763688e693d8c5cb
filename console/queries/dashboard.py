"""The dashboard's figures. They come from rollups, so their cost does not grow with the number of tasks."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import CharField, Count, F, Min, Q, QuerySet, Sum
from django.db.models.functions import Cast

from console.db import clock
from console.models import LevelChange, Tally
from console.policy.lifecycle import Status
from console.policy.roles import Verb
from console.queries.access import can, tasks_for

Span, Facet = Tally.Span, Tally.Facet

# Each range's period length and number of periods. The last period is still in progress.
RANGES = {"1h": (Span.MINUTE, 60), "24h": (Span.HOUR, 24), "7d": (Span.DAY, 7), "30d": (Span.DAY, 30)}
DEFAULT_RANGE = "24h"
MAX_NAMES = 20
MAX_LEVEL_CHANGES = 50


@dataclass(frozen=True)
class Figures:
    now: dict[str, Any]
    range: str
    since: datetime
    period_seconds: int
    total: Tally
    periods: list[Tally]
    agents: list[Tally]
    models: list[Tally]
    users: list[Tally]
    level_changes: list[LevelChange]


def unfinished_task_counts(user: User) -> dict[str, Any]:
    """Count the unfinished tasks by status, using the status index."""
    statuses = (Status.QUEUED, Status.RUNNING, Status.WAITING, Status.HELD, Status.MANUAL)
    tasks = tasks_for(user).filter(status__in=statuses, background=False)
    return tasks.aggregate(
        **{status.value: Count("pk", filter=Q(status=status)) for status in statuses},
        queued_since=Min("not_before", filter=Q(status=Status.QUEUED, not_before__lte=clock.now())),
    )


def figures_for(user: User, range_name: str) -> Figures:
    span, count = RANGES[range_name]
    observer, newest = can(user, Verb.OBSERVE), span.start_of(clock.now())
    starts = [newest - timedelta(seconds=span * back) for back in reversed(range(count))]
    rollups = Tally.objects.filter(
        span=span, audience=Tally.EVERYONE if observer else user.pk, start__range=(starts[0], newest)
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
        agents=_top_by_name(rollups.filter(facet=Facet.AGENT)),
        models=_top_by_name(rollups.filter(facet=Facet.MODEL)),
        users=_with_usernames(_top_by_name(rollups.filter(facet=Facet.USER))) if observer else [],
        level_changes=_level_changes(starts[0], observer),
    )


def _top_by_name(rollups: QuerySet[Tally]) -> list[Tally]:
    """Sum by name, and return those with the most tokens. Ordering by cost would put unpriced models last."""
    sums = rollups.values("name").annotate(**{f"all_{name}": Sum(name) for name in Tally.SUMS})
    largest = sums.order_by(
        (F("all_input_tokens") + F("all_output_tokens")).desc(), F("all_succeeded").desc(), "name"
    )
    return [
        Tally(**{column.removeprefix("all_"): figure for column, figure in row.items()})
        for row in largest[:MAX_NAMES]
    ]


def _with_usernames(rollups: list[Tally]) -> list[Tally]:
    users = User.objects.filter(pk__in=[rollup.name for rollup in rollups])
    names = dict(users.values_list(Cast("pk", CharField()), "username"))
    for rollup in rollups:
        rollup.name = names.get(rollup.name, f"#{rollup.name}")
    return rollups


def _level_changes(since: datetime, observer: bool) -> list[LevelChange]:
    newest = LevelChange.objects.select_related("agent").only(
        "agent__name", "level", "previous", "reason", "by", "at"
    )
    changes = [change for change in newest[:MAX_LEVEL_CHANGES] if change.at >= since][::-1]
    if not observer:  # Only observers may read who changed the level, and why.
        for change in changes:
            change.by = change.reason = ""
    return changes
