"""Retention settings, erasure requests, and records of what has been deleted."""

from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.agent import Agent
from console.models.task import Thread


class Part(models.TextChoices):
    PAYLOADS = "payloads", _("payloads")
    EVENTS = "events", _("events")
    CHECKPOINTS = "checkpoints", _("checkpoints")
    TASKS = "tasks", _("whole tasks")
    # Only a project's `checkpointer.ttl` deletes this part.
    OLD_STATES = "old_states", _("earlier checkpoints")


def _days_field(label: Any, help_text: Any) -> "models.PositiveIntegerField[int | None, int | None]":
    limits = [MinValueValidator(1), MaxValueValidator(36_500)]
    return models.PositiveIntegerField(label, null=True, blank=True, validators=limits, help_text=help_text)


class Retention(models.Model):
    """The retention settings. There is at most one row."""

    PARTS = (Part.PAYLOADS, Part.EVENTS, Part.CHECKPOINTS, Part.TASKS)

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    payloads_days = _days_field(
        Part.PAYLOADS.label,
        _("Requests, prompts, arguments, results and answers. Steps, times and costs stay."),
    )
    events_days = _days_field(Part.EVENTS.label, _("A task's steps. Its request, answer and calls stay."))
    checkpoints_days = _days_field(
        Part.CHECKPOINTS.label,
        _("The graph's state, which holds the conversation too. The thread is then closed."),
    )
    tasks_days = _days_field(
        Part.TASKS.label, _("All of the above, and the task itself. The dashboard's figures stay.")
    )
    cases_days = _days_field(
        _("evaluation cases"),
        _("Those made from a task, with their runs. Left empty: when the task's payloads, or the task, go."),
    )

    progress = models.JSONField(default=dict, blank=True, editable=False)  # By part.
    due_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = verbose_name_plural = _("retention")

    def __str__(self) -> str:
        return "Retention"

    @property
    def days_by_part(self) -> dict[Part, int]:
        return {part: days for part in self.PARTS if (days := getattr(self, f"{part}_days"))}

    @property
    def case_retention_days(self) -> int | None:
        return self.cases_days or min(filter(None, (self.payloads_days, self.tasks_days)), default=None)


class Pruning(models.Model):
    """A part that retention has deleted from a thread. A separate table, so it costs a live task nothing."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="prunings", db_index=False)
    part = models.CharField(max_length=12, choices=Part)
    through = models.PositiveIntegerField(help_text="The number of the last task that lost it.")
    on_request = models.BooleanField(db_default=False, help_text="A client has deleted the thread.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "part"], name="each_part_pruned_once")]

    def __str__(self) -> str:
        return f"{self.part} of {self.thread_id}"


class SideThread(models.Model):
    """Another `thread_id`, chosen by a thread's graph, under which the graph has saved checkpoints."""

    thread = models.ForeignKey(Thread, models.CASCADE, null=True, related_name="+")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="In place of a thread that has aged, while others keep the checkpoints.",
    )
    end_user = models.CharField(max_length=255, blank=True, help_text="Of the thread that has aged.")
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "thread"], name="each_side_thread_once")]

    def __str__(self) -> str:
        return self.name


class CheckpointTtl(models.Model):
    """An agent's `checkpointer.ttl`, as its project's `langgraph.json` has it."""

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="checkpoint_ttl")
    minutes = models.FloatField()
    keeps_latest = models.BooleanField()
    sweep_minutes = models.FloatField()
    progress = models.JSONField()  # As for a part of `Retention`.
    due_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Time to live of the checkpoints of {self.agent}"


class Erasure(models.Model):
    """The erasure of an account or of an end user. The row is deleted at the end."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="erasure")
    end_user = models.CharField(max_length=255, blank=True)
    asked_by = models.CharField(max_length=150)
    tasks = models.PositiveIntegerField(default=0, help_text="Deleted so far.")
    waits_for = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["end_user"], condition=models.Q(user=None), name="one_erasure_each"
            ),
            models.CheckConstraint(
                condition=models.Q(user=None) ^ models.Q(end_user=""), name="erasure_has_one_subject"
            ),
        ]

    def __str__(self) -> str:
        return f"Erasure of {self.user or self.end_user}"
