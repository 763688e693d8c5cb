from typing import Any

from django.db.models import Model
from django.utils import translation

from console.actions.access import Actor
from console.models import AuditEntry, batch
from console.policy.values import plain, shown


def audit(action: str, subject: Model, /, *, actor: Actor, **data: Any) -> None:
    with translation.override(None):  # The record is in English, whatever the language of the page.
        name = str(subject)
    entry = AuditEntry(
        actor=actor.username,
        action=action,
        subject_type=str(subject._meta.model_name),
        subject_id=str(subject.pk),
        subject=shown(name)[:300],
        data=plain(data),
    )
    batch.insert(entry)
