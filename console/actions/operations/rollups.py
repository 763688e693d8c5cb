"""Aggregates events into rollups (`Tally`), each exactly once, outside the transactions of tasks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Count, Exists, F, Q, QuerySet, Subquery

from console import db
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Approval, Event, Tally, TallyMark, Task
from console.policy.histogram import bucket_of
from console.policy.lifecycle import ENDED, Status

Span, Facet = Tally.Span, Tally.Facet
Key = tuple[int, int, str, datetime, str]  # As `Tally.KEY`.

BATCH_SIZE = 5000
MIN_INTERVAL = timedelta(seconds=3)  # Between writes by any worker: one for many tasks is cheaper.
# PostgreSQL assigns an id before the commit, so a lower one can appear later. It ends our idle transactions
# long before this, so a gap of this age was a rollback.
GAP_LIFETIME = timedelta(minutes=10)
MAX_GAPS = 200
RETENTION = {Span.MINUTE: timedelta(hours=2), Span.HOUR: timedelta(days=2)}

_FIRST_EVENTS = ("task.queued", "task.manual", "limit.applied")  # A submission records one of these first.
_COUNTED_EVENTS = {
    *_FIRST_EVENTS,
    "approval.requested",
    *(f"task.{status}" for status in ENDED),
    *(f"approval.{status}" for status in Approval.STATUS_AFTER.values()),
    *("model.finished", "model.retrying", "model.failed"),
}
_METRIC_FIELDS = [*Tally.SUMS, *Tally.HISTOGRAMS, *Tally.PEAKS]


@db.Prepared
def _mark() -> QuerySet[TallyMark]:
    newest = Subquery(Event.objects.order_by("-pk").values("pk")[:1])
    busy = Exists(Task.objects.filter(status__in=(Status.QUEUED, Status.RUNNING)))
    return TallyMark.objects.filter(pk=1).annotate(newest=newest, busy=busy)


def roll_up() -> None:
    if not (marks := _mark.all()):
        TallyMark.objects.get_or_create(pk=1)
    mark: Any = (marks or _mark.all())[0]
    now = clock.now()
    if abs(now - mark.at) < MIN_INTERVAL:
        return
    if not (mark.gaps or (mark.newest or 0) > mark.event or mark.busy):
        return  # An idle console writes nothing.
    with short_transaction():
        unchanged = TallyMark.objects.filter(at=mark.at, event=mark.event, pk=mark.pk)
        if unchanged.select_for_update(skip_locked=True).first() is None:
            return  # Another worker was quicker.
        new_minute = Span.MINUTE.start_of(now) != Span.MINUTE.start_of(mark.at)
        kinds = advance_mark(mark, now)
        rollups: dict[Key, Tally] = defaultdict(Tally)
        _count_events(rollups, [pk for pk, kind in kinds.items() if kind in _COUNTED_EVENTS], now)
        _count_queue(rollups, now)
        _store(rollups)
        # A backlog is processed without waiting for the interval.
        mark.at = now - MIN_INTERVAL if len(kinds) >= BATCH_SIZE else now
        mark.save()
        if new_minute:
            for span, retention in RETENTION.items():
                Tally.objects.filter(span=span, start__lt=now - retention).delete()


def advance_mark(mark: TallyMark, now: datetime) -> dict[int, str]:
    """Advance the cursor past the events that it has not seen, and return their kinds by id."""
    events = Event.objects.order_by("pk").values_list("pk", "kind")
    found = dict(events.filter(pk__gt=mark.event)[:BATCH_SIZE])
    newest = max(found, default=mark.event)
    if mark.gaps:
        late = Q.create([("pk__range", gap[:2]) for gap in mark.gaps], Q.OR)
        found |= dict(events.filter(late).order_by())
    open_gaps = [gap for gap in mark.gaps if gap[2] > (now - GAP_LIFETIME).timestamp()]
    ids = sorted(found)
    mark.gaps = [
        [*rest, noticed]
        for first, last, noticed in [*open_gaps, (mark.event + 1, newest, now.timestamp())]
        for rest in _missing_ranges(ids, first, last)
    ][-MAX_GAPS:]
    mark.event = newest
    return found


def _missing_ranges(ids: list[int], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges from `first` to `last` that contain none of the sorted `ids`."""
    for taken in [*(pk for pk in ids if first <= pk <= last), last + 1]:
        if taken > first:
            yield first, taken - 1
        first = taken + 1


def _count_events(rollups: dict[Key, Tally], ids: list[int], now: datetime) -> None:
    task_fields = ("requester", "mode", "background", "created_at", "answered_by")
    events = Event.objects.filter(pk__in=ids).exclude(kind__in=_FIRST_EVENTS, seq__gt=1).order_by()
    rows: list[Any] = list(
        events.values(
            "kind",
            "at",
            "data",
            agent=F("task__agent__name"),
            **{name: F(f"task__{name}") for name in task_fields},
        )
    )
    approval_ids = [row["data"].get("approval") for row in rows if row["kind"].startswith("approval.")]
    approvals = Approval.objects.only("created_at", "kind", "tool").in_bulk(approval_ids)
    # Summed by the minute first, since each sum goes into up to seven rollups.
    minutes: dict[tuple[str, str, int, bool, datetime], Tally] = defaultdict(Tally)
    for row in rows:
        dimensions = row["requester"], row["background"], Span.MINUTE.start_of(row["at"])
        for facet, name, increment in _event_increments(row, approvals):
            minutes[facet, name, *dimensions].add(increment)
    for source, increment in minutes.items():
        for key in _rollup_keys(*source, now):
            rollups[key].add(increment)


def _event_increments(
    event: Mapping[str, Any], approvals: dict[int, Approval]
) -> Iterator[tuple[str, str, Tally]]:
    """Yield what the event adds, with the facet and name that it counts under."""
    subject, verb = event["kind"].split(".")
    data, live = event["data"], event["mode"] == Task.Mode.LIVE and not event["background"]
    if subject == "model":
        if data.get("replayed") or data.get("cached"):
            return
        increment, request = _usage(data), _usage(data)
        if live:
            request.succeeded, request.failed = int(verb == "finished"), int(verb != "finished")
            request.seconds = data.get("duration_ms", 0) / 1000
        yield Facet.MODEL, data.get("model", ""), request
    elif not live:
        return
    elif event["kind"] in _FIRST_EVENTS:
        increment = Tally(submitted=1)
    elif subject == "approval":
        approval = approvals.get(data.get("approval"))
        if approval is None:
            return  # Its task has just been deleted.
        increment = Tally(approvals=1) if verb == "requested" else _decision(approval, verb, event["at"])
        is_of_tool = approval.tool and approval.kind in (Approval.Kind.ACTION, Approval.Kind.QUESTION)
        yield Facet.TOOL, approval.tool if is_of_tool else f"({approval.kind})", increment
    elif verb == Status.CANCELLED:
        increment = Tally(cancelled=1)
    elif verb == Status.SUCCEEDED and event["answered_by"]:
        increment = Tally(by_people=1)
    else:
        duration = max((event["at"] - event["created_at"]).total_seconds(), 0)
        increment = Tally(**{verb: 1}, seconds=duration, latencies={bucket_of(duration): 1})
    yield Facet.TOTAL, "", increment
    yield Facet.AGENT, event["agent"], increment
    yield Facet.USER, str(event["requester"]), increment


def _decision(approval: Approval, status: str, at: datetime) -> Tally:
    waited = bucket_of((at - approval.created_at).total_seconds())
    return Tally(decisions=1, approved=int(status == Approval.Status.APPROVED), decision_times={waited: 1})


def _usage(data: dict[str, Any]) -> Tally:
    if "input_tokens" not in data:  # The provider rejected the request.
        return Tally()
    return Tally(
        model_calls=1,
        input_tokens=data["input_tokens"],
        output_tokens=data["output_tokens"],
        known_cost=Decimal(str(data["cost"] or 0)),
        estimated_calls=int(data.get("estimated", False)),
        unpriced_calls=int(data["cost"] is None),
    )


def _count_queue(rollups: dict[Key, Tally], now: datetime) -> None:
    busy = Task.objects.filter(status__in=(Status.QUEUED, Status.RUNNING), background=False).order_by()
    counts: dict[tuple[int, str], int] = defaultdict(int)
    for user, status, count in busy.values_list("requester", "status").annotate(Count("pk")):
        counts[user, status] += count
        counts[Tally.EVERYONE, status] += count
    for (audience, status), count in counts.items():
        for span in (Span.MINUTE, Span.HOUR, Span.DAY):
            setattr(rollups[span, audience, Facet.TOTAL, span.start_of(now), ""], status, count)


def _rollup_keys(
    facet: str, name: str, user: int, background: bool, at: datetime, now: datetime
) -> Iterator[Key]:
    yield Span.EVER, Tally.EVERYONE, facet, Span.EVER.start_of(at), name
    for span in (Span.MINUTE, Span.HOUR, Span.DAY):
        if span not in RETENTION or at > now - RETENTION[span]:
            yield span, Tally.EVERYONE, facet, span.start_of(at), name
            if not background and facet != Facet.USER:  # A requester does not see background tasks.
                yield span, user, facet, span.start_of(at), name


def _store(rollups: dict[Key, Tally]) -> None:
    if not rollups:
        return
    filters = {f"{column}__in": {key[index] for key in rollups} for index, column in enumerate(Tally.KEY)}
    for stored in Tally.objects.filter(**filters):
        if (key := tuple(getattr(stored, column) for column in Tally.KEY)) in rollups:
            rollups[key].add(stored)
    for key, rollup in rollups.items():
        vars(rollup).update(zip(Tally.KEY, key, strict=True))
    Tally.objects.bulk_create(
        rollups.values(), 1000, update_conflicts=True, unique_fields=Tally.KEY, update_fields=_METRIC_FIELDS
    )
