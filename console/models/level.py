from typing import Any

from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console import db
from console.models.agent import Agent
from console.policy.levels import Level, stricter


class LevelChange(models.Model):
    """The history of levels. The newest row without an agent is the global level."""

    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="level_changes", db_index=False)
    level = models.CharField(max_length=2, choices=Level)
    previous = models.CharField(max_length=2, choices=Level)
    reason = models.TextField(_("reason"))
    by = models.CharField(_("by"), max_length=150)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["agent", "id"])]
        verbose_name = _("level change")
        verbose_name_plural = _("level changes")

    def __str__(self) -> str:
        scope = self.agent or _("All agents")
        return f"{scope}: {self.previous} → {self.level}"

    @classmethod
    def latest_global(cls) -> "LevelChange | None":
        return cls.objects.filter(agent=None).first()


def global_level_expression() -> Coalesce:
    """Return the global level as a column of another query."""
    newest = LevelChange.objects.filter(agent=None).values("level")[:1]
    return Coalesce(models.Subquery(newest), models.Value(Level.L3.value))


@db.Prepared
def _global_and_agent_level_query(*, agent: db.Param) -> models.QuerySet[Agent, Any]:
    return Agent.objects.filter(pk=agent).values_list(global_level_expression(), "level").order_by()


def global_level() -> Level:
    return Level(LevelChange.objects.filter(agent=None).values_list("level", flat=True).first() or Level.L3)


def level_in_force(agent: Agent) -> Level:
    """Read both levels from the database in one query, since the given `agent` may be stale."""
    ((overall, own),) = _global_and_agent_level_query.rows(agent=agent.pk)
    return stricter(overall, own)
