"""Measures each canary, and rolls back one that is clearly worse. It only reads what tasks record anyway."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.periodic_jobs import process_each
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Approval, Rollout, Task
from console.notifications.actions.triggers import notify_rollback
from console.policy.lifecycle import Status
from console.protocol.task_context import owner_of
from console.queries.access import SYSTEM
from console.releases.actions.traffic import end_rollout
from console.releases.rules import canary

MAX_TASKS = 10_000
_TASKS_PER_SECOND = 200  # Rate limit: the more tasks a check reads, the longer until the next.
_FAILURE_METRICS = {"failed": "failed", "rejected": "had an action rejected"}


def watch_canaries() -> None:
    process_each(filter(_is_due, Rollout.objects.running().filter(kind=Rollout.Kind.CANARY)), _check_canary)


def _is_due(rollout: Rollout) -> bool:
    task_count = sum(side["tasks"] for side in rollout.figures.values())
    return clock.now() >= rollout.looked_at + timedelta(seconds=task_count / _TASKS_PER_SECOND)


def _check_canary(rollout: Rollout) -> None:
    figures = measure(rollout)
    unchanged = Rollout.objects.running().filter(pk=rollout.pk)
    unchanged.update(figures=figures, looked_at=clock.now())
    if figures != rollout.figures:
        wakeups.console_changed()
    if reason := _rollback_reason(figures, rollout):
        with short_transaction():
            lock_agent(rollout.agent_id)
            if end_rollout(rollout, Rollout.Status.ROLLED_BACK, reason, actor=SYSTEM):
                notify_rollback(rollout)


def measure(rollout: Rollout) -> dict[str, Any]:
    # Count only threads begun since the start: older ones keep their version, so they are not randomised.
    tasks = Task.objects.live().filter(
        agent=rollout.agent_id,
        created_at__gte=rollout.started_at,
        thread__created_at__gte=rollout.started_at,
        origin=None,
        started_at__isnull=False,
    )
    handed_over = Q(status=Status.MANUAL) | Q(answered_by__gt="")
    tasks = tasks.filter(Q(ended_at__isnull=False) | handed_over).annotate(handed_over=handed_over)
    rejections = Approval.objects.filter(
        task=OuterRef("pk"), kind=Approval.Kind.ACTION, status=Approval.Status.REJECTED
    )
    per_user = rollout.per == Rollout.Per.USER
    columns = (
        "version",
        "requester",
        "user",
        "thread",
        "status",
        "rejected",
        "handed_over",
        "cost",
        "running_seconds",
    )
    rows = [
        row
        | {
            "unit": owner_of(row["requester"], row["user"]) if per_user else row["thread"],
            "failed": row["status"] == Status.FAILED,
        }
        for row in tasks.annotate(rejected=Exists(rejections)).values(*columns)[:MAX_TASKS]
    ]
    sides = {"baseline": rollout.baseline_id, "candidate": rollout.candidate_id}
    return {
        name: _summarize_side([row for row in rows if row["version"] == pk]) for name, pk in sides.items()
    }


def _summarize_side(rows: list[dict[str, Any]]) -> dict[str, Any]:
    def interval_dict(found: canary.Interval | None) -> dict[str, float | None]:
        return dict(zip(("value", "low", "high"), found or [None] * 3, strict=True))

    side: dict[str, Any] = {"tasks": len(rows), "units": len({row["unit"] for row in rows})}
    for name in (*_FAILURE_METRICS, "handed_over"):
        bad = [row["unit"] for row in rows if row[name]]
        counts = {"tasks": len(bad), "units": len(set(bad))}
        side[name] = counts | interval_dict(canary.proportion_interval(len(bad), len(rows)))
    for name, column in (("cost", "cost"), ("seconds", "running_seconds")):
        values = [float(row[column]) for row in rows if row[column] is not None]
        side[name] = {"tasks": len(values)} | interval_dict(canary.mean_interval(values))
    return side


def _rollback_reason(figures: dict[str, Any], rollout: Rollout) -> str | None:
    for name, phrase in _FAILURE_METRICS.items():
        new, old = (
            canary.Count(side["tasks"], side[name]["tasks"], side[name]["units"])
            for side in (figures["candidate"], figures["baseline"])
        )
        if canary.clearly_worse(new, old, rollout.percent):
            return (
                f"{new.bad_tasks} of its {new.tasks} tasks {phrase}, "
                f"against {old.bad_tasks} of {old.tasks} on version {rollout.baseline.number}."
            )
    return None
