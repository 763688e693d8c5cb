from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.agent import Agent


class VersionQuerySet(models.QuerySet["Version"]):
    def defined(self) -> "VersionQuerySet":
        """The versions of agents that were defined in the console, with their agents."""
        return self.filter(graph="").select_related("agent")

    def in_service(self) -> "VersionQuerySet":
        return self.filter(agent__version=models.F("pk"))

    def pending_drafts(self) -> "VersionQuerySet":
        """Each agent's newest version, if it has never been in service and no canary has rejected it."""
        newest = Version.objects.filter(agent=models.OuterRef("agent")).values("number")[:1]
        unreleased = self.filter(number=models.Subquery(newest), number__gt=1, switches=None)
        return unreleased.exclude(rollouts__status="rolled_back")


class Version(models.Model):
    """An agent's immutable snapshot: a trigger refuses updates. Current levels, limits and rules apply."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    graph = models.CharField(
        max_length=200, blank=True, help_text="A loaded graph. Empty for a defined agent."
    )
    fingerprint = models.CharField(
        max_length=32, blank=True, help_text="Of the graph's code when it was made."
    )
    definition = models.JSONField(
        default=dict, help_text="A `Definition`, or else the graph's configuration."
    )
    author = models.CharField(max_length=150)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = VersionQuerySet.as_manager()

    class Meta:
        ordering = ["-number"]
        verbose_name = _("version")
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="versions_in_order")]

    def __str__(self) -> str:
        return f"{self.agent} v{self.number}"


class Switch(models.Model):
    """A record that a version went into service."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="switches")
    previous = models.ForeignKey(Version, models.CASCADE, related_name="+", db_index=False)
    rollback = models.BooleanField(default=False, help_text="`previous` was withdrawn.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.previous} to v{self.version.number}"
