from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Model
from django.utils import translation

from console import db
from console.db import clock
from console.models import AuditContent, AuditEntry
from console.protocol.values import mask_secrets, to_masked_json
from console.queries.access import Actor


@dataclass(frozen=True)
class Erasable:
    """Audit data that may be personal, and its owner. Stored apart, since an entry can never be erased."""

    facts: Mapping[str, Any]
    task: UUID | None = None
    user: int | None = None


def audit(
    action: str, subject: Model, erasable: Erasable | None = None, /, *, actor: Actor, **data: Any
) -> None:
    with translation.override(None):  # The record is in English, whatever the language of the page.
        name = str(subject)
    facts = erasable.facts if erasable else {}
    content = {key: fact for key, fact in facts.items() if fact not in (None, "")}
    entry = AuditEntry(
        at=clock.now(),
        actor=actor.username,
        action=action,
        subject_type=str(subject._meta.model_name),
        subject_id=str(subject.pk),
        subject=mask_secrets(name)[:300],
        data=to_masked_json(data | {key: facts[key] for key in facts.keys() - content.keys()}),
    )
    if content:
        entry.data[AuditEntry.ERASABLE] = list(content)
    db.insert(entry, needs_id=bool(content))
    if erasable and content:
        owner = {"task_id": erasable.task, "user_id": erasable.user}
        db.insert(AuditContent(entry_id=entry.pk, data=to_masked_json(content), **owner))
