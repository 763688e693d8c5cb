"""Makes a restored database safe to start. It knows nothing of what was done after its backup."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import Model, Q, QuerySet, Value
from django.db.models.functions import Concat, Now

from console.actions import vault
from console.actions.access import COMMAND_LINE
from console.actions.changes import changing, move
from console.actions.errors import NotFound
from console.actions.levels import set_level
from console.actions.schedules import skip_due_schedules
from console.models import Approval, Event, Task, Worker
from console.policy.levels import Level
from console.policy.lifecycle import Reason, Status, Stop

_RESTORED = "Restored from a backup"


@transaction.atomic
def hold_restored_work() -> tuple[str, dict[str, int]]:
    """Returns the level's reason, and the numbers of what was held back."""
    own = Event.objects.exclude(kind="task.held", data__has_key="detail", data__detail__startswith=_RESTORED)
    last: datetime | None = own.order_by("pk").values_list("at", flat=True).last()
    restored = _RESTORED + (f" that ends at {last:%Y-%m-%d %H:%M:%S} UTC." if last else ".")
    reason = f"{restored} Actions done since are forgotten: check unfinished tasks before they go on."
    set_level(Level.L1, reason, actor=COMMAND_LINE)
    Worker.objects.update(stopped=True)
    Task.objects.filter(lease_until__isnull=False).update(lease_until=Now())
    on_card = "This may have been carried out since. If so, cancel the task: even a rejection lets it go on."
    manual = Task.objects.filter(status=Status.MANUAL)
    return reason, {
        "Tasks paused": _pause(restored),
        "Cards marked": _mark(Approval.objects.pending(), "reason", f"{restored} {on_card} "),
        "Manual tasks marked": _mark(manual, "stop_detail", f"{restored} It may have been done since. "),
        "Schedules skipped": skip_due_schedules("the console was restored, and this may have run before."),
    }


def _mark(rows: QuerySet[Any], column: str, warning: str) -> int:
    rows.exclude(**{f"{column}__startswith": warning}).update(**{column: Concat(Value(warning), column)})
    return rows.count()


def _pause(restored: str) -> int:
    """One by one, or raising the level would let them all act again unasked."""
    stop = Stop(
        Status.HELD, Reason.PAUSED, f"{restored} It may have acted since: check before you resume it."
    )
    expiring = Approval.objects.pending().exclude(expires_at=None)  # Their tasks go on with nobody looking.
    going = Task.objects.live().filter(
        Q(status__in=(Status.QUEUED, Status.RUNNING, Status.HELD))
        | Q(status=Status.WAITING, pk__in=expiring.values("task"))
    )
    ids = list(going.values_list("pk", flat=True))
    for task_id in ids:
        with suppress(NotFound), changing(going.filter(pk=task_id)) as task:
            move(task, stop, by=COMMAND_LINE.username)
    return len(ids)


@transaction.atomic
def reseal_secrets(old_key: str) -> list[str]:
    """Encrypt under today's SECRET_KEY what was under `old_key`. Returns what neither key opens."""
    unreadable = []
    for row, column in _sealed():
        if (resealed := vault.reseal(getattr(row, column), old_key)) is None:
            unreadable.append(f"{row._meta.verbose_name} “{row}”")
        else:
            type(row)._default_manager.filter(pk=row.pk).update(**{column: resealed})
    return unreadable


def _sealed() -> Iterator[tuple[Model, str]]:
    for table in apps.get_app_config("console").get_models():
        for column in {field.name for field in table._meta.fields}.intersection(vault.columns(table)):
            for row in table._default_manager.exclude(**{column: ""}):
                if not vault.is_reference(getattr(row, column)):
                    yield row, column
