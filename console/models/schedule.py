import json
from datetime import datetime
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.agent import Agent
from console.models.task import Task
from console.models.task_settings import WithSettings
from console.policy.json_text import json_fault
from console.schedules import cron


class Schedule(WithSettings):
    personal = ("input", "end_user", "context", "config", "metadata", "last_problem", "last_cause")

    name = models.CharField(_("name"), max_length=100, unique=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="schedules", verbose_name=_("agent"))
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="schedules",
        verbose_name=_("requester"),
        help_text=_("The tasks are theirs, and count towards their quota."),
    )
    end_user = models.CharField(
        _("end user"),
        max_length=255,
        blank=True,
        help_text=_("For whom the tasks run. Left empty: the requester."),
    )
    input = models.TextField(
        _("request"), max_length=100_000, help_text=_("A message, or the graph's input as a JSON object.")
    )
    cron = models.CharField(
        _("cron"),
        max_length=200,
        help_text=_("Minute, hour, day, month and weekday. 30 9 * * 1-5 is 09:30 from Monday to Friday."),
    )
    time_zone = models.CharField(_("time zone"), max_length=60, default="UTC")
    enabled = models.BooleanField(_("enabled"), default=True)
    late_minutes = models.PositiveIntegerField(
        _("latest start, in minutes"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(525_600)],
        help_text=_("After downtime it runs once, unless it is later than this. Left empty: however late."),
    )
    skip_if_busy = models.BooleanField(_("skip while the last task is unfinished"), default=False)
    same_thread = models.BooleanField(_("continue the last task's thread"), default=False)

    # Only if it is a cron of the server API.
    cron_id = models.UUIDField(null=True, blank=True, editable=False, unique=True)
    client = models.JSONField(null=True, blank=True, editable=False)  # Its assistant, thread and other keys.

    next_at = models.DateTimeField(null=True, editable=False, db_index=True)  # Null while it is off.
    last_at = models.DateTimeField(null=True, editable=False)
    last_task = models.ForeignKey(Task, models.SET_NULL, null=True, editable=False, related_name="+")
    last_problem = models.TextField(blank=True, editable=False)  # Why no task started at `last_at`.
    last_cause = models.JSONField(default=list, blank=True, editable=False)  # The same, as a `Cause`.

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("schedule"), _("schedules")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for field, parse in (
            ("cron", cron.parse_cron),
            ("time_zone", cron.parse_zone),
            ("input", _parse_request),
        ):
            try:
                parse(getattr(self, field))
            except ValueError as error:
                if getattr(self, field):
                    raise ValidationError({field: str(error)}) from error

    @property
    def title(self) -> str:
        """A client's cron has no name of its own, unless an admin has given it one."""
        if self.name == f"cron {self.cron_id}":
            return _("Client's cron %(id)s") % {"id": str(self.cron_id)[:8]}
        return self.name

    @property
    def request(self) -> Any:
        return _parse_request(self.input)

    def due_after(self, moment: datetime, count: int = 1) -> list[datetime]:
        times = cron.due_times(cron.parse_cron(self.cron), cron.parse_zone(self.time_zone), moment)
        return list(islice(times, count))

    def next_after(self, moment: datetime) -> datetime | None:
        """Return None once a cron's `end_time` has passed."""
        due, end = self.due_after(moment)[0], (self.client or {}).get("end_time")
        return None if end and due > datetime.fromisoformat(end) else due

    @property
    def next_times(self) -> list[datetime]:
        return [self.next_at, *self.due_after(self.next_at, 4)] if self.next_at else []


def _parse_request(text: str) -> Any:
    if not text.lstrip().startswith("{"):
        return text
    try:
        json.dumps(value := json.loads(text), allow_nan=False)
    except (ValueError, RecursionError) as error:
        message = _("It starts with {, but is not JSON: %(cause)s.") % {"cause": json_fault(error)}
        raise ValueError(message) from error
    return value
