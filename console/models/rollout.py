from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.agent import Agent
from console.models.task import Task
from console.models.version import Version


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def running(self) -> Self:
        return self.filter(status=Rollout.Status.RUNNING)


class Rollout(models.Model):
    """A shadow or canary trial of a candidate version on a share of an agent's live traffic."""

    class Kind(models.TextChoices):
        SHADOW = "shadow"
        CANARY = "canary"

    class Per(models.TextChoices):
        THREAD = "thread"
        USER = "user"

    class Status(models.TextChoices):
        RUNNING = "running", _("Running")
        FINISHED = "finished", _("Finished")
        STOPPED = "stopped", _("Stopped")
        ROLLED_BACK = "rolled_back", _("Rolled back automatically")
        PROMOTED = "promoted", _("Promoted")
        SUPERSEDED = "superseded", _("Superseded")

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="rollouts")
    kind = models.CharField(max_length=10, choices=Kind)
    candidate = models.ForeignKey(Version, models.PROTECT, related_name="rollouts")
    baseline = models.ForeignKey(Version, models.PROTECT, related_name="+")
    percent = models.PositiveSmallIntegerField()
    per = models.CharField(
        max_length=10, choices=Per, default=Per.THREAD, help_text="What a canary keeps on one side."
    )
    status = models.CharField(max_length=12, choices=Status, default=Status.RUNNING)
    reason = models.TextField(blank=True, help_text="Why it ended.")
    figures = models.JSONField(default=dict, help_text="A canary's, as of the last look.")
    started_by = models.CharField(max_length=150)
    started_at = models.DateTimeField(default=timezone.now)
    looked_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = RolloutQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "agent"], condition=Q(status="running"), name="one_rollout_of_a_kind"
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.candidate}"

    @property
    def running(self) -> bool:
        return self.status == self.Status.RUNNING

    @property
    def sides(self) -> list[dict[str, Any]]:
        return [self.figures["baseline"], self.figures["candidate"]]


class Mirror(models.Model):
    """A live task, and the same request given to a candidate in shadow."""

    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="mirrors", db_index=False)
    live = models.ForeignKey(Task, models.CASCADE, related_name="+")
    shadow = models.OneToOneField(Task, models.CASCADE, related_name="+")
    compared = models.BooleanField(default=False)
    outcome_differs = models.BooleanField(default=False)
    actions_differ = models.BooleanField(default=False)
    answer_differs = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["rollout", "live"], name="each_task_mirrored_once")]
        indexes = [models.Index(fields=["rollout"], condition=Q(compared=False), name="open_mirrors")]

    def __str__(self) -> str:
        return f"mirror of {self.live_id}"
