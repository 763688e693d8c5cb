"""Audits changes to the rows of a team's own apps.

The log is never erased and viewers read it, so an entry holds ids and the names of fields, never a value.
"""

from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet

from console.db import clock
from console.models import AuditEntry
from console.queries.access import Actor

_MAX_LISTED_IDS = 100


def audit_row(verb: str, row: Model, fields: list[str], *, actor: Actor) -> None:
    _record(f"row.{verb}", type(row), _loggable_id(row.pk), {"fields": fields} if fields else {}, actor)


def audit_removal(row: Model, cascade: dict[str, int], *, actor: Actor) -> None:
    """`cascade` counts, by model, the rows that are deleted with it."""
    _record("row.removed", type(row), _loggable_id(row.pk), {"cascade": cascade} if cascade else {}, actor)


def audit_admin_action(name: str, rows: QuerySet[Any], *, actor: Actor) -> None:
    ids = list(filter(None, map(_loggable_id, rows.values_list("pk", flat=True)[:_MAX_LISTED_IDS])))
    _record("row.action", rows.model, "", {"name": name, "count": rows.count(), "ids": ids}, actor)


def _loggable_id(pk: Any) -> str:
    """Any other primary key, such as an e-mail address, is a value."""
    return str(pk) if isinstance(pk, int | UUID) else ""


def _record(action: str, model: type[Model], row_id: str, data: dict[str, Any], actor: Actor) -> None:
    label = model._meta.label_lower  # With its app, so that a team's "task" is not taken for ours.
    AuditEntry.objects.create(
        at=clock.now(),
        actor=actor.username,
        action=action,
        subject_type=label[:40],
        subject_id=row_id[:40],
        subject=f"{label} {row_id}".strip()[:300],
        data=data,
    )
