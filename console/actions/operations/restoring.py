"""Makes a restored database safe to start, given that it has no record of work done after the backup."""

from collections.abc import Iterator
from contextlib import suppress

from django.db import transaction
from django.db.models import Model, Q, Value
from django.db.models.functions import Coalesce, Now

from console import vault
from console.actions.agents.levels import set_level
from console.actions.tasks.transactions import lock_task, set_status
from console.db import clock
from console.errors import NotFound, format_choices
from console.models import Approval, Event, Task, Worker
from console.policy.levels import Level
from console.policy.lifecycle import UNFINISHED, Reason, Status, Stop
from console.protocol.causes import because
from console.queries.access import COMMAND_LINE
from console.queries.secret_references import secret_columns
from console.schedules.actions import skip_due_schedules

_RESTORED_PREFIX = "Restored from a backup"


@transaction.atomic
def hold_restored_work() -> tuple[str, dict[str, object]]:
    """Return the reason given for the level change, and a summary of what was held back."""
    task_events = Event.objects.exclude(
        kind="task.held", data__has_key="detail", data__detail__startswith=_RESTORED_PREFIX
    )
    last_event_at = task_events.order_by("pk").values_list("at", flat=True).last() or clock.now()
    reason = f"{_RESTORED_PREFIX}. What tasks did after {last_event_at:%Y-%m-%d %H:%M:%S} UTC is forgotten."
    set_level(Level.L1, reason, actor=COMMAND_LINE)
    Worker.objects.update(stopped=True)
    Task.objects.filter(lease_until__isnull=False).update(lease_until=Now())
    # A failed task can be retried.
    at_risk = Task.objects.live().filter(status__in=(*UNFINISHED, Status.FAILED))
    skipped = skip_due_schedules(because("schedule_restored"))
    return reason, {
        "Tasks whose every action now asks": at_risk.update(
            restored_from=Coalesce("restored_from", Value(last_event_at))
        ),
        "Of those, paused": _pause_tasks(),
        "Schedules skipped": format_choices(skipped),
    }


def _pause_tasks() -> int:
    """Pause tasks that would run unattended once the level is raised, perhaps on an earlier approval."""
    stop = Stop(Status.HELD, Reason.PAUSED, because("restored"))
    expiring = Approval.objects.pending().exclude(expires_at=None)
    runnable = Task.objects.live().filter(
        Q(status__in=(Status.QUEUED, Status.RUNNING, Status.HELD))
        | Q(status=Status.WAITING, pk__in=expiring.values("task"))
    )
    ids = list(runnable.values_list("pk", flat=True))
    for task_id in ids:
        with suppress(NotFound), lock_task(runnable.filter(pk=task_id)) as task:
            set_status(task, stop, by=COMMAND_LINE.username)
    return len(ids)


@transaction.atomic
def reseal_secrets(old_key: str) -> list[str]:
    """Re-encrypt secrets from `old_key` to the current SECRET_KEY. Return those neither key decrypts."""
    unreadable = []
    for row, column in _encrypted_columns():
        if (resealed := vault.reencrypt(getattr(row, column), old_key)) is None:
            unreadable.append(f"{row._meta.verbose_name} “{row}”")
        else:
            type(row)._default_manager.filter(pk=row.pk).update(**{column: resealed})
    return unreadable


def _encrypted_columns() -> Iterator[tuple[Model, str]]:
    for model, column in secret_columns():
        for row in model._default_manager.exclude(**{column: ""}):
            if not vault.is_reference(getattr(row, column)):
                yield row, column
