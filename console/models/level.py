from django.db import models
from django.utils import timezone

from console.models.agent import Agent
from console.policy.levels import Level, stricter


class LevelChange(models.Model):
    """The history of levels. The newest row without an agent is the global level."""

    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="level_changes", db_index=False)
    level = models.CharField(max_length=2, choices=Level)
    previous = models.CharField(max_length=2, choices=Level)
    reason = models.TextField()
    by = models.CharField(max_length=150)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["agent", "id"])]

    def __str__(self) -> str:
        return f"{self.agent or 'All agents'}: {self.previous} → {self.level}"

    @classmethod
    def latest_global(cls) -> "LevelChange | None":
        return cls.objects.filter(agent=None).first()


def global_level() -> Level:
    return Level(LevelChange.objects.filter(agent=None).values_list("level", flat=True).first() or Level.L3)


def level_in_force(agent: Agent) -> Level:
    """Read afresh, in one query: the `agent` in hand may be older than the last change."""
    newest = LevelChange.objects.filter(agent=None).values("level")[:1]
    overall, own = Agent.objects.values_list(models.Subquery(newest), "level").get(pk=agent.pk)
    return stricter(overall or Level.L3, own)
