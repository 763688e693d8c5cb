"""Retrying many failed tasks at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from console.actions.tasks.controls import retry_task
from console.errors import Conflict, Invalid, Refused
from console.policy.roles import Verb
from console.queries.access import Actor, require, tasks_for

MAX_BULK_RETRIES = 500


@dataclass(frozen=True)
class RetryResult:
    id: UUID
    status: str | None = None
    refusal: Refused | None = None


def retry_many(seen: Sequence[tuple[UUID, datetime | None]], *, actor: Actor) -> list[RetryResult]:
    """Retry exactly these tasks, each separately, and only from the failure that the person saw.

    There is no retrying by cause: that would cover tasks that failed after the person looked.
    """
    require(actor, Verb.STEER)
    if not 0 < len(seen) <= MAX_BULK_RETRIES:
        raise Invalid(_("Choose from 1 to %(most)s tasks.") % {"most": MAX_BULK_RETRIES}, field="tasks")
    if len(dict(seen)) < len(seen):
        raise Invalid(_("A task is named twice."), field="tasks")
    restored = tasks_for(actor).filter(pk__in=dict(seen), restored_from__isnull=False)
    restored_ids, results = set(restored.values_list("pk", flat=True)), []
    for task_id, ended_at in seen:
        try:
            if task_id in restored_ids:
                raise Conflict(
                    _(
                        "A task that was restored from a backup may be done already. Retry it from its own page."
                    )
                )
            results.append(RetryResult(task_id, retry_task(task_id, actor=actor, ended_at=ended_at).status))
        except Refused as refusal:
            results.append(RetryResult(task_id, refusal=refusal))
    return results
