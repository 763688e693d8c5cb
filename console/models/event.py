from django.db import models
from django.utils import timezone

from console.models.redaction import Personal
from console.models.task import Task


class Event(Personal):
    """One line of a task's trajectory. docs/reference/events.md lists the kinds and their data."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=40)
    at = models.DateTimeField(default=timezone.now)
    data = models.JSONField(default=dict)

    personal = ("data",)
    previewed = {"data": 2}

    class Meta:
        ordering = ["seq"]
        constraints = [models.UniqueConstraint(fields=["task", "seq"], name="events_in_order")]

    def __str__(self) -> str:
        return f"{self.seq} {self.kind}"

    @property
    def outcome(self) -> str:
        """The verb of its kind, or "failed" or "replaced" if its data says so."""
        if self.kind == "tool.finished" and self.data.get("error"):
            return "failed"
        return "replaced" if self.data.get("verdict") == "replaced" else self.kind.partition(".")[2]
