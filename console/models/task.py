import uuid
from collections.abc import Collection, Iterator
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from console.models.agent import Agent
from console.models.lease_cache import LeaseCache
from console.models.task_settings import WithSettings
from console.models.version import Version
from console.policy.budgets import Budget
from console.policy.causes import stored_text
from console.policy.lifecycle import ENDED, UNFINISHED, Reason, Status
from console.protocol.task_context import owner_of

if TYPE_CHECKING:
    from console.models.event import Event

# A process's `clock.now()` can drift a little between syncs, and a new task must be due at once.
_CLOCK_ERROR = timedelta(milliseconds=5)


class Thread(models.Model):
    """One requester's conversation with one agent, for one end user. Its tasks run one at a time, in order."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    agent = models.ForeignKey(
        Agent, models.PROTECT, null=True, related_name="threads", help_text="Null until a client's first run."
    )
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="threads")
    user = models.CharField(max_length=255, blank=True, help_text="The end user of its tasks.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.id)


class TaskQuerySet(models.QuerySet["Task"]):
    def live(self) -> Self:
        return self.filter(mode=Task.Mode.LIVE)

    def in_queues(self, names: list[str]) -> Self:
        return self.filter(agent__queue__in=names) if names else self

    def of_graphs(self, names: Collection[str]) -> Self:
        """The name "" stands for defined agents, and the console's internal graphs."""
        versions = Version.objects.filter(pk=OuterRef("version"), graph__in=names)
        agents = Agent.objects.filter(pk=OuterRef("agent"), name__in=names)
        own = Q(Exists(versions) | Q(Exists(agents), version=None), graph="")
        return self.filter(own | Q(graph__gt="") if "" in names else own)

    def due(self) -> Self:
        """Queued tasks that a worker may take now."""
        ahead = Task.objects.filter(
            Q(status__in=UNFINISHED, number__lt=OuterRef("number")) | Q(lease_until__isnull=False),
            thread=OuterRef("thread"),
        )
        return self.filter(~Exists(ahead), status=Status.QUEUED, not_before__lte=Now() + _CLOCK_ERROR)


class Task(WithSettings):
    class Mode(models.TextChoices):
        LIVE = "live"
        SHADOW = "shadow"  # Models and reads are real. Actions are recorded, and not performed.
        REPLAY = "replay"  # Every call is answered from the origin's ledger.

    JUDGE, REMEMBER = "(judge)", "(remember)"  # Values of `graph`.
    MAX_CRASHES_NEARBY = 2  # After so many, it may be their cause after all.

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="tasks", db_index=False)
    thread = models.ForeignKey(Thread, models.PROTECT, related_name="tasks", db_index=False)
    number = models.PositiveIntegerField(help_text="1 for the first task of its thread.")
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="tasks", db_index=False
    )
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.LIVE)
    version = models.ForeignKey(Version, models.PROTECT, null=True, blank=True, related_name="tasks")
    graph = models.CharField(
        max_length=20, blank=True, help_text="One of the console's own, which runs in place of the agent's."
    )
    background = models.BooleanField(
        default=False, help_text="Nobody waits for it: it runs behind live traffic, and uses no quota."
    )
    user = models.CharField(
        max_length=255, blank=True, help_text="The end user, unless that is the requester."
    )
    input = models.JSONField()
    title = models.CharField(max_length=200, help_text="The start of the request, for lists.")
    idempotency_key = models.CharField(max_length=255, blank=True)
    request_digest = models.CharField(max_length=32, blank=True)
    webhook = models.TextField(blank=True, help_text="Where its changes of status are posted.")
    client = models.JSONField(null=True, blank=True, help_text="A `Client`, in a thread of the server API.")
    schedule_name = models.CharField(max_length=200, blank=True, help_text="Of the schedule that started it.")

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    stop_reason = models.CharField(max_length=20, choices=Reason, blank=True)
    stop_detail = models.TextField(blank=True, help_text="The stop reason as a sentence for people.")
    stop_cause = models.JSONField(null=True, blank=True, help_text="That sentence, as codes and parameters.")
    node = models.CharField(max_length=200, blank=True, help_text="The node that started last.")
    output = models.JSONField(null=True, blank=True)
    answer = models.TextField(blank=True)
    answered_by = models.CharField(max_length=150, blank=True, help_text="Set if a person did the task.")

    nodes = models.JSONField(default=list, help_text="The graph's nodes when the task first ran.")
    fingerprint = models.CharField(
        max_length=32, blank=True, help_text="Of the project's code in its last run."
    )
    checkpoint = models.CharField(max_length=40, blank=True, help_text="The one that the task started from.")
    counters = models.JSONField(default=dict, help_text="Counts that the graph keeps out of its checkpoints.")

    origin = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="reruns", help_text="What it runs again."
    )
    origin_seq = models.PositiveIntegerField(
        null=True, blank=True, help_text="The event that a fork starts at."
    )
    state_edit = models.JSONField(null=True, blank=True, help_text="A fork's update to the state.")
    earlier_edits = models.JSONField(
        default=list,
        blank=True,
        help_text="[key, update] of the forks before it, which a reducer takes first.",
    )
    edit_as_node = models.CharField(max_length=200, blank=True, help_text="Whose edges follow from the edit.")

    steps = models.PositiveIntegerField(default=0)
    model_calls = models.PositiveIntegerField(default=0)
    tool_calls = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    reserved_tokens = models.PositiveBigIntegerField(default=0, help_text="By calls in flight, or lost.")
    cost = models.DecimalField(
        max_digits=16, decimal_places=8, null=True, default=0, help_text="US dollars; null if unknown."
    )
    known_cost = models.DecimalField(
        max_digits=16, decimal_places=8, default=0, help_text="What has a price."
    )
    reserved_cost = models.DecimalField(max_digits=16, decimal_places=8, default=0)
    running_seconds = models.FloatField(default=0)
    allowances = models.PositiveIntegerField(default=1, help_text="How many times its budget it may use.")
    extensions = models.PositiveSmallIntegerField(
        default=0, help_text="How often the limits that nobody set were doubled for it."
    )
    final_limits = models.JSONField(null=True, blank=True, help_text="Its budget when it ended.")
    economy = models.BooleanField(default=False, help_text="It started over quota, on the cheaper model.")
    loop_floor = models.BigIntegerField(default=0, help_text="The loop guard looks only at later calls.")
    last_seq = models.PositiveIntegerField(default=0)

    turn = models.BigIntegerField(default=0, help_text="Workers take the lowest turn first.")
    not_before = models.DateTimeField(default=timezone.now, help_text="When a queued task became or is due.")
    # The lease is separate from the status: a cancelled task keeps it until its calls in flight are recorded.
    fence = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(null=True, blank=True)
    worker = models.CharField(max_length=200, blank=True)
    kept = models.BooleanField(
        default=False, help_text="Its run is alive in a runner of `worker`, which alone may resume it."
    )
    lost_leases = models.PositiveSmallIntegerField(default=0, help_text="In a row, without progress.")
    crashes = models.PositiveSmallIntegerField(
        default=0, help_text="Of runners, with this task as the suspect."
    )
    crashes_nearby = models.PositiveSmallIntegerField(
        default=0, help_text="With another task as the suspect."
    )
    last_write = models.BigIntegerField(
        null=True, blank=True, help_text="Its worker's mark of the last commit."
    )
    restored_from = models.DateTimeField(
        null=True, blank=True, help_text="A restore has forgotten whatever it did after this."
    )

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = TaskQuerySet.as_manager()

    personal = (
        *("input", "title", "stop_detail", "stop_cause", "output", "answer", "state_edit", "earlier_edits"),
        *("user", "context", "config", "metadata"),
    )
    previewed = {"input": 0, "output": 0, "answer": 0, "stop_detail": 0, "state_edit": 1, "context": 1}
    any_channel = True  # The query that locks the task sets it to False if there is no channel to notify.

    class Meta:
        ordering = ["-created_at"]
        constraints = [
            models.UniqueConstraint(fields=["thread", "number"], name="tasks_in_order"),
            models.UniqueConstraint(
                fields=["thread"], condition=Q(lease_until__isnull=False), name="one_lease_per_thread"
            ),
            models.UniqueConstraint(
                fields=["requester", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="one_task_per_idempotency_key",
            ),
            models.CheckConstraint(
                condition=~Q(status=Status.RUNNING) | Q(lease_until__isnull=False), name="running_has_lease"
            ),
        ]
        indexes = [
            models.Index(fields=["created_at"]),
            models.Index(fields=["started_at"]),
            models.Index(fields=["ended_at"]),
            models.Index(fields=["status", "created_at"]),
            models.Index(fields=["requester", "created_at"]),
            models.Index(fields=["agent", "created_at"]),
            models.Index(fields=["user", "created_at"], condition=Q(user__gt=""), name="end_users_tasks"),
            # For search. A live task that goes well is in none of these, and so pays nothing for them.
            models.Index(
                fields=["stop_reason", "created_at"], condition=Q(stop_reason__gt=""), name="stopped_tasks"
            ),
            models.Index(fields=["ended_at"], condition=Q(status=Status.FAILED), name="failed_tasks"),
            models.Index(fields=["mode", "created_at"], condition=Q(mode__gt="live"), name="tasks_not_live"),
            models.Index(fields=["created_at"], condition=Q(background=True), name="background_tasks"),
            models.Index(fields=["worker"], condition=Q(kept=True), name="kept_tasks"),
            models.Index(
                fields=["background", "turn", "created_at"],
                condition=Q(status=Status.QUEUED),
                name="task_queue",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.agent} {self.short_id}"

    @property
    def charged_user(self) -> str:
        """The end user whose quota and turn it takes. A replay or a fork takes those of whoever asked for it."""
        return "" if self.origin_id else self.user

    @property
    def edits(self) -> list[tuple[str, Any]]:
        """A fork's updates to the state, in order."""
        return [*((key, update) for key, update in self.earlier_edits), *(self.state_edit or {}).items()]

    @property
    def short_id(self) -> str:
        return str(self.id)[:8]

    @property
    def stop_text(self) -> str:
        """Why it stopped, in the reader's language."""
        return stored_text(self.stop_cause, self.stop_detail)

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def live(self) -> bool:
        return self.mode == self.Mode.LIVE

    @property
    def is_replay(self) -> bool:
        return self.mode == self.Mode.REPLAY

    @property
    def has_history(self) -> bool:
        """For a claimed task: whether an earlier run, or its origin task, may have left any records."""
        return self.fence > 1 or self.origin_id is not None

    @property
    def budget(self) -> Budget:
        """The one that it runs under, or ended under."""
        if self.final_limits:
            return Budget._make(self.final_limits[part] for part in Budget._fields)
        return self.budget_now

    @property
    def cost_limit(self) -> Decimal | None:
        """As `budget`, in US dollars."""
        if not self.final_limits:
            return self.cost_limit_now
        return None if (dollars := self.final_limits["cost"]) is None else Decimal(dollars)

    @property
    def cost_limit_now(self) -> Decimal | None:
        return None if self.agent.budget_cost is None else self.agent.budget_cost * self.allowances

    @property
    def budget_now(self) -> Budget:
        """Its agent's, with all that people have granted since."""
        agent = self.agent
        return Budget._make(
            limit * self.allowances * (1 if agent.has_budget_of(part) else 2**self.extensions)
            for part, limit in agent.budget._asdict().items()
        )

    @property
    def runs_alone(self) -> bool:
        """Whether it gets a runner of its own, where a crash can only be its doing and harms no other."""
        return self.crashes > 0 or self.crashes_nearby >= self.MAX_CRASHES_NEARBY

    def note_progress(self) -> None:
        """It has done something that it will never have to do again, so earlier crashes no longer count."""
        self.lost_leases = self.crashes = self.crashes_nearby = 0

    def lineage(self) -> Iterator["Task"]:
        """Yield this task's origin, then that task's origin, and so on."""
        task = self
        while task.origin is not None:
            yield (task := task.origin)

    @property
    def root(self) -> "Task":
        """The first task of its lineage. A replay or a fork runs for whom that one ran."""
        return [self, *self.lineage()][-1]

    @property
    def owner(self) -> str:
        """Whom it runs for."""
        return owner_of(self.root.requester_id, self.user)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @cached_property
    def lease_cache(self) -> LeaseCache:
        """Empty, unless a worker's transaction has put its lease's cache here."""
        return LeaseCache()

    @cached_property
    def unsaved_events(self) -> list["Event"]:
        return []
