"""A schedule's runs. They are read from the audit log, which has an entry for each due time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet

from console.models import AuditEntry, Schedule, Task
from console.policy.causes import stored_text
from console.queries.access import tasks_for


@dataclass(frozen=True)
class Run:
    at: datetime
    problem: str  # Why it started no task, in the reader's language.
    task: Task | None  # Also None once retention or erasure has deleted it.


def run_entries(schedule: Schedule) -> QuerySet[AuditEntry]:
    """Newest first."""
    own = AuditEntry.objects.filter(subject_type="schedule", subject_id=str(schedule.pk))
    return own.filter(action__in=["schedule.fired", "schedule.skipped"])


def runs_of(entries: Sequence[AuditEntry], reader: User) -> list[Run]:
    started = {entry: UUID(entry.task_id) for entry in entries if entry.task_id}
    tasks = (
        tasks_for(reader).only("status", "requester", "stop_detail", "stop_cause").in_bulk(started.values())
    )
    return [
        Run(
            entry.at,
            stored_text(entry.data.get(AuditEntry.CAUSE), entry.data.get("reason", "")),
            tasks.get(started[entry]) if entry in started else None,
        )
        for entry in entries
    ]
