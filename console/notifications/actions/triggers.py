"""Creates deliveries in the transaction of the change they report, so both commit or neither does."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from console.db import clock
from console.models import Approval, Channel, Delivery, Event, LevelChange, Rollout, Schedule, Task
from console.notifications.actions import messages
from console.policy.origins import origin_of

# Annotates the query that locks a task, so that with no channels its events need no extra query.
ANY_CHANNEL = RawSQL(f"EXISTS (SELECT 1 FROM {Channel._meta.db_table})", (), BooleanField())

_WEBHOOK_EVENTS = {f"task.{status}" for status in ("waiting", "manual", "succeeded", "failed", "cancelled")}


def notify_events(task: Task, events: list[Event]) -> None:
    if not task.live or task.background:
        return
    for event in events:
        if task.webhook and event.kind in _WEBHOOK_EVENTS:
            Delivery.objects.create(
                kind=Delivery.Kind.WEBHOOK,
                receiver=origin_of(task.webhook),
                task=task,
                event=event.kind,
                payload=messages.webhook_payload(task, event),
                created_at=event.at,
                next_at=event.at,
            )
        if task.any_channel:
            _notify_channels_of_event(task, event)


def _notify_channels_of_event(task: Task, event: Event) -> None:
    if event.kind == "task.failed":
        describe = partial(messages.failure_message, task)
        _notify_channels("failures", event.kind, describe, task=task, next_at=None)  # See bursts.py.
    elif event.kind in ("approval.requested", "approval.escalated"):
        approval, escalated = (
            task.approvals.get(pk=event.data["approval"]),
            event.kind == "approval.escalated",
        )
        topic = "in_doubt" if approval.kind == Approval.Kind.IN_DOUBT else "approvals"
        build_message = partial(messages.approval_message, task, approval, escalated=escalated)
        _notify_channels(
            "escalations" if escalated else topic, event.kind, build_message, task=task, approval=approval
        )


def notify_level_change(change: LevelChange) -> None:
    if change.level != change.previous:
        _notify_channels("levels", "level.changed", partial(messages.level_message, change))


def notify_schedule_skipped(schedule: Schedule, problem: str) -> None:
    _notify_channels("failures", "schedule.skipped", partial(messages.schedule_message, schedule, problem))


def notify_rollback(canary: Rollout) -> None:
    _notify_channels("failures", "canary.rolled_back", partial(messages.rollback_message, canary))


def _notify_channels(
    topic: str, event: str, build_message: Callable[[], messages.Message], **columns: Any
) -> None:
    if channels := list(Channel.objects.filter(**{topic: True})):
        now = clock.now()
        fields = {"event": event, "payload": asdict(build_message()), "next_at": now, **columns}
        Delivery.objects.bulk_create(
            Delivery(
                kind=Delivery.Kind.CHANNEL, channel=channel, receiver=channel.name, created_at=now, **fields
            )
            for channel in channels
        )
