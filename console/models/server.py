"""What LangGraph's server API keeps beside threads and tasks."""

import uuid

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.agent import Agent
from console.models.task import Task, Thread
from console.models.task_settings import WithSettings
from console.policy.origins import BadAddress, parse_site_origin


class ServerThread(models.Model):
    """A thread that a client has made. Lock its `Thread`, then its tasks, and only then this row."""

    class Status(models.TextChoices):
        IDLE = "idle"
        INTERRUPTED = "interrupted"
        ERROR = "error"

    thread = models.OneToOneField(Thread, models.CASCADE, primary_key=True, related_name="served")
    metadata = models.JSONField(default=dict)
    last_status = models.CharField(
        max_length=12, choices=Status, default=Status.IDLE, help_text="It is `busy` while a run is open."
    )
    values = models.JSONField(null=True, help_text="The graph's state, for lists.")
    interrupts = models.JSONField(
        default=dict, help_text="The open questions, by LangGraph's id for their node."
    )
    error = models.JSONField(null=True)
    rewound = models.JSONField(
        default=list, help_text="The ids of tasks whose actions its state may no longer show."
    )
    unconfirmed = models.JSONField(
        default=list, help_text="Tools that a caller has approved without the right to answer its questions."
    )
    stateless = models.BooleanField(default=False, help_text="Made for one run, and not listed.")
    deleted = models.BooleanField(default=False, help_text="Its content goes once its tasks have stopped.")
    updated_at = models.DateTimeField(default=timezone.now)
    state_updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["thread"], condition=Q(deleted=True), name="threads_to_delete")]

    def __str__(self) -> str:
        return str(self.pk)


class ServerRun(models.Model):
    """A task from a client's request, or an answer, to the graph's next question or its end."""

    class Status(models.TextChoices):
        PENDING = "pending"
        RUNNING = "running"
        SUCCESS = "success"
        ERROR = "error"
        TIMEOUT = "timeout"
        INTERRUPTED = "interrupted"

    OPEN = (Status.PENDING, Status.RUNNING)

    id = models.UUIDField(primary_key=True, help_text="A task's first run has the task's id.")
    thread = models.ForeignKey(ServerThread, models.CASCADE, related_name="runs", db_index=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="server_runs")
    number = models.PositiveIntegerField(help_text="1 for the first run of its thread.")
    assistant_id = models.UUIDField()
    status = models.CharField(max_length=12, choices=Status, default=Status.PENDING)
    metadata = models.JSONField(default=dict)
    options = models.JSONField(default=dict, help_text="The request's keys that are given back.")
    webhook = models.TextField(blank=True)
    hidden = models.BooleanField(default=False, help_text="It was deleted, or rolled back.")
    after_checkpoint = models.CharField(max_length=40, blank=True, help_text="The newest when it began.")
    notice = models.JSONField(null=True, help_text="What it waits for.")
    values = models.JSONField(null=True, help_text="The graph's state. It expires with the stream.")
    output = models.JSONField(
        null=True, help_text="Only if the graph's output schema leaves some of that out."
    )
    interrupts = models.JSONField(default=list, help_text="The questions that it ended on.")
    error = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    stream_until = models.DateTimeField(
        null=True, help_text="Null while it is open, and once that has passed."
    )

    class Meta:
        ordering = ["number"]
        indexes = [
            models.Index(fields=["thread", "number"]),
            models.Index(fields=["thread"], condition=Q(status__in=["pending", "running"]), name="open_runs"),
            models.Index(
                fields=["stream_until"], condition=Q(stream_until__isnull=False), name="kept_streams"
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def is_open(self) -> bool:
        return self.status in self.OPEN


class StreamBatch(models.Model):
    """Parts of a run's stream. They are written under the task's lock, so their ids rise in order."""

    run = models.ForeignKey(ServerRun, models.CASCADE, related_name="batches")
    parts = models.TextField(
        help_text="JSON: [kind, namespace, data] of each. As text, keys keep their order."
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Batch {self.pk} of {self.run_id}"


class AssistantVersion(WithSettings):
    """A named configuration of an agent. An assistant is the versions that share its id."""

    assistant_id = models.UUIDField(default=uuid.uuid4)
    version = models.PositiveIntegerField(default=1)
    current = models.BooleanField(default=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    user = models.CharField(max_length=255, blank=True, help_text="The end user who made it.")
    shared = models.BooleanField(default=False, help_text="An admin made it, for every caller.")
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, help_text="Of the assistant.")
    updated_at = models.DateTimeField(default=timezone.now, help_text="When this version was made.")

    personal = ()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["assistant_id", "version"], name="assistant_versions_in_order"),
            models.UniqueConstraint(
                fields=["assistant_id"], condition=Q(current=True), name="one_current_assistant_version"
            ),
        ]

    def __str__(self) -> str:
        return f"Assistant {self.assistant_id}"


class AllowedOrigin(models.Model):
    """A site whose pages may call the server API from a browser."""

    origin = models.CharField(
        _("origin"), max_length=300, unique=True, help_text=_("Such as https://chat.example.com.")
    )

    class Meta:
        ordering = ["origin"]
        verbose_name, verbose_name_plural = _("allowed origin"), _("allowed origins")

    def __str__(self) -> str:
        return self.origin

    def clean(self) -> None:
        try:
            self.origin = self.origin and parse_site_origin(self.origin)
        except BadAddress as error:
            raise ValidationError({"origin": str(error)}) from error
