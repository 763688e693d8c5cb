"""Writes deliveries in the transaction of their cause, so that neither exists without the other."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from console.actions.notifications import messages
from console.models import Approval, Channel, Delivery, Event, LevelChange, Rollout, Schedule, Task
from console.policy.origins import origin_of

# Rides on the query that locks a task, so that without channels its events cost no query of their own.
ANY_CHANNEL = RawSQL(f"EXISTS (SELECT 1 FROM {Channel._meta.db_table})", (), BooleanField())

_FOR_WEBHOOKS = {f"task.{status}" for status in ("waiting", "manual", "succeeded", "failed", "cancelled")}


def tell_of_events(task: Task, events: list[Event]) -> None:
    if not task.live or task.background:
        return
    for event in events:
        if task.webhook and event.kind in _FOR_WEBHOOKS:
            Delivery.objects.create(
                kind=Delivery.Kind.WEBHOOK,
                receiver=origin_of(task.webhook),
                task=task,
                event=event.kind,
                payload=messages.webhook_payload(task, event),
            )
        if task.any_channel:
            _tell_of_event(task, event)


def _tell_of_event(task: Task, event: Event) -> None:
    if event.kind == "task.failed":
        _tell_channels("failures", event.kind, partial(messages.about_failure, task), task=task)
    elif event.kind in ("approval.requested", "approval.escalated"):
        card, escalated = task.approvals.get(pk=event.data["approval"]), event.kind == "approval.escalated"
        topic = "in_doubt" if card.kind == Approval.Kind.IN_DOUBT else "approvals"
        write = partial(messages.about_card, task, card, escalated=escalated)
        _tell_channels("escalations" if escalated else topic, event.kind, write, task=task, approval=card)


def tell_of_level(change: LevelChange) -> None:
    if change.level != change.previous:
        _tell_channels("levels", "level.changed", partial(messages.about_level, change))


def tell_of_schedule(schedule: Schedule, problem: str) -> None:
    _tell_channels("failures", "schedule.skipped", partial(messages.about_schedule, schedule, problem))


def tell_of_rollback(canary: Rollout) -> None:
    _tell_channels("failures", "canary.rolled_back", partial(messages.about_rollback, canary))


def _tell_channels(topic: str, event: str, write: Callable[[], messages.Message], **about: Any) -> None:
    if channels := list(Channel.objects.filter(**{topic: True})):
        same = {"kind": Delivery.Kind.CHANNEL, "event": event, "payload": asdict(write()), **about}
        Delivery.objects.bulk_create(Delivery(channel=one, receiver=one.name, **same) for one in channels)
