"""Turns a burst of failures into one message for each channel.

A failure's delivery is written with the failure, and held. So tasks share no row, and a crash loses nothing.
A worker then releases the held ones, or replaces them with a summary, in one transaction.
"""

from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db.models import Max, Min, QuerySet

from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Channel, Delivery
from console.notifications.actions import messages
from console.policy.failures import BURST_GAP

MAX_HOLD = timedelta(minutes=5)  # A burst that goes on is summed up this often.
_BATCH_SIZE = 5000


def _held() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Delivery.Status.PENDING, next_at=None).order_by()


def release_failures() -> None:
    now = clock.now()
    for channel_id, oldest, newest in _held_spans():
        if channel_id is None:  # Removed meanwhile. The sender records that.
            _held().filter(channel=None).update(next_at=now)
        elif _is_due(channel_id, oldest, newest, now):
            _release(channel_id, now)


def _held_spans() -> list[tuple[int | None, datetime, datetime]]:
    return list(_held().values_list("channel").annotate(Min("created_at"), Max("created_at")))


def _is_due(channel_id: int, oldest: datetime, newest: datetime, now: datetime) -> bool:
    if now - newest >= BURST_GAP or now - oldest >= MAX_HOLD:
        return True
    just_before = Delivery.objects.filter(
        channel=channel_id, event="task.failed", created_at__gt=oldest - BURST_GAP
    )
    return not just_before.exclude(status=Delivery.Status.PENDING, next_at=None).exists()


def _release(channel_id: int, now: datetime) -> None:
    with short_transaction():
        # With `no_key`, tasks can still add deliveries for the channel.
        channels = Channel.objects.select_for_update(no_key=True, skip_locked=True)
        if (channel := channels.filter(pk=channel_id).first()) is None:
            return  # Another worker is at it.
        locked = _held().filter(channel=channel).select_for_update(skip_locked=True).order_by("pk")
        rows = list(locked.values_list("pk", "created_at", "payload__cause"))
        times = [at for _pk, at, _cause in rows]
        # Again, since another worker may have told of the earlier ones in the meantime.
        if not rows or not _is_due(channel_id, min(times), max(times), now):
            return
        if len(rows) == 1:
            Delivery.objects.filter(pk=rows[0][0]).update(next_at=now)
            return
        for start in range(0, len(rows), _BATCH_SIZE):
            ids = [pk for pk, *_ in rows[start : start + _BATCH_SIZE]]
            Delivery.objects.filter(pk__in=ids).update(status=Delivery.Status.MERGED)
        summary = messages.burst_message(Counter(cause for *_, cause in rows), min(times), max(times))
        Delivery.objects.create(
            kind=Delivery.Kind.CHANNEL,
            channel=channel,
            receiver=channel.name,
            event="tasks.failed",
            payload=asdict(summary),
            created_at=now,
            next_at=now,
        )
