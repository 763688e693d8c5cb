"""The dashboard's figures. They come from the tallies, so their cost does not depend on the number of tasks."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import CharField, Count, F, Min, Q, QuerySet, Sum
from django.db.models.functions import Cast
from django.utils import timezone

from console.actions.access import can, tasks_for
from console.models import LevelChange, Tally
from console.policy.lifecycle import Status
from console.policy.roles import Verb

Span, Facet = Tally.Span, Tally.Facet

# The length and the number of each range's periods. The last one is still under way.
RANGES = {"1h": (Span.MINUTE, 60), "24h": (Span.HOUR, 24), "7d": (Span.DAY, 7), "30d": (Span.DAY, 30)}
USUAL_RANGE = "24h"
MOST_NAMES = 20
MOST_CHANGES = 50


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


def work_now(user: User) -> dict[str, Any]:
    """Counts only unfinished tasks, on the index of statuses."""
    statuses = (Status.QUEUED, Status.RUNNING, Status.WAITING, Status.HELD, Status.MANUAL)
    tasks = tasks_for(user).filter(status__in=statuses, background=False)
    return tasks.aggregate(
        **{status.value: Count("pk", filter=Q(status=status)) for status in statuses},
        queued_since=Min("not_before", filter=Q(status=Status.QUEUED, not_before__lte=timezone.now())),
    )


def figures_for(user: User, range_name: str) -> Figures:
    span, count = RANGES[range_name]
    observer, newest = can(user, Verb.OBSERVE), span.start_of(timezone.now())
    starts = [newest - timedelta(seconds=span * back) for back in reversed(range(count))]
    tallies = Tally.objects.filter(
        span=span, audience=Tally.EVERYONE if observer else user.pk, start__range=(starts[0], newest)
    )
    stored = {tally.start: tally for tally in tallies.filter(facet=Facet.TOTAL)}
    periods, total = [stored.get(start) or Tally(start=start) for start in starts], Tally()
    now = work_now(user)
    periods[-1].add(Tally(queued=now["queued"], running=now["running"]))  # True even if no worker looks.
    for period in periods:
        total.add(period)
    return Figures(
        now=now,
        range=range_name,
        since=starts[0],
        period_seconds=span,
        total=total,
        periods=periods,
        agents=_by_name(tallies.filter(facet=Facet.AGENT)),
        models=_by_name(tallies.filter(facet=Facet.MODEL)),
        users=_with_usernames(_by_name(tallies.filter(facet=Facet.USER))) if observer else [],
        level_changes=_level_changes(starts[0], observer),
    )


def _by_name(tallies: QuerySet[Tally]) -> list[Tally]:
    """Those that used the most tokens. Cost would put a model without a price last."""
    sums = tallies.values("name").annotate(**{f"all_{name}": Sum(name) for name in Tally.SUMS})
    largest = sums.order_by(
        (F("all_input_tokens") + F("all_output_tokens")).desc(), F("all_succeeded").desc(), "name"
    )
    return [
        Tally(**{column.removeprefix("all_"): figure for column, figure in row.items()})
        for row in largest[:MOST_NAMES]
    ]


def _with_usernames(tallies: list[Tally]) -> list[Tally]:
    users = User.objects.filter(pk__in=[tally.name for tally in tallies])
    names = dict(users.values_list(Cast("pk", CharField()), "username"))
    for tally in tallies:
        tally.name = names.get(tally.name, f"#{tally.name}")
    return tallies


def _level_changes(since: datetime, observer: bool) -> list[LevelChange]:
    newest = LevelChange.objects.select_related("agent").only(
        "agent__name", "level", "previous", "reason", "by", "at"
    )
    changes = [change for change in newest[:MOST_CHANGES] if change.at >= since][::-1]
    if not observer:  # The level's history, with its names and reasons, is not theirs to read.
        for change in changes:
            change.by = change.reason = ""
    return changes
