from django.db import models
from django.utils import timezone

from console.models.agent import Agent


class Touch(models.Model):
    """Something that an agent's tool, node or other code has been seen to reach without a call of its own."""

    class Source(models.TextChoices):
        TOOL = "tool"
        NODE = "node"
        OUTSIDE = "outside"  # Code that no gate governs.

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="touches", db_index=False)
    source = models.CharField(max_length=10, choices=Source)
    name = models.CharField(
        max_length=200, help_text="Of the tool or node. For code outside the gates, where that runs."
    )
    target = models.CharField(max_length=200, help_text="Such as POST api.example.com, run git or SQL write.")
    writes = models.BooleanField(help_text="It may have changed something.")
    first_seen = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["source", "name", "-writes", "target"]
        constraints = [
            models.UniqueConstraint(fields=["agent", "source", "name", "target"], name="each_touch_once")
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.target}"
