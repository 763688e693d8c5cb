from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> Self:
        return self.filter(heartbeat_at__gt=Now() - timedelta(seconds=settings.LEASE_SECONDS), stopped=False)

    def consuming(self) -> Self:
        return self.alive().filter(draining=False)


class Worker(models.Model):
    """A worker process's heartbeat. `Task.worker` holds its name."""

    name = models.CharField(max_length=200, unique=True)
    concurrency = models.PositiveIntegerField()
    queues = models.JSONField(default=list, help_text="Those that it is dedicated to. Empty: all.")
    started_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(default=timezone.now)
    draining = models.BooleanField(default=False, help_text="Finishing its calls, and taking no tasks.")
    stopped = models.BooleanField(default=False)
    graphs = models.JSONField(
        default=dict, help_text="The fingerprint of each project's graph that it can run."
    )
    load_errors = models.JSONField(default=dict, help_text="Why it cannot run each of the others.")
    runners = models.JSONField(default=list, help_text="{project, pid, state, tasks, held_by} of each.")
    reloads_asked = models.PositiveIntegerField(default=0)
    reloads_done = models.PositiveIntegerField(default=0)
    reload_error = models.TextField(blank=True, help_text="Why the last reload kept old code, if it did.")

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ["-started_at"]

    def __str__(self) -> str:
        return self.name

    @property
    def reload_error_summary(self) -> str:
        """The lines in between show source code, which not every role may see."""
        lines = self.reload_error.splitlines()
        return " ".join(dict.fromkeys(lines[:1] + lines[-1:]))
