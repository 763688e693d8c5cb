from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.db import models

from console.policy.histogram import percentile

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Tally(models.Model):
    """A rollup of one period. Its figures only increase, and it has no foreign key, so it outlives tasks."""

    class Span(models.IntegerChoices):
        """In seconds."""

        MINUTE = 60
        HOUR = 3600
        DAY = 86400
        EVER = 0

        def start_of(self, at: datetime) -> datetime:
            return at - (at - EPOCH) % timedelta(seconds=self) if self else EPOCH

    class Facet(models.TextChoices):
        TOTAL = "total"
        AGENT = "agent"
        MODEL = "model"  # Here `succeeded`, `failed` and `seconds` are of model requests, not of tasks.
        USER = "user"  # Named by id, so that erasing a user leaves no name behind.
        TOOL = "tool"  # Only the figures of approvals. A question, say, is named “(question)”.

    EVERYONE = 0
    KEY = ("span", "audience", "facet", "start", "name")
    SUMS = (
        *("succeeded", "failed", "cancelled", "by_people", "seconds"),
        *("model_calls", "input_tokens", "output_tokens", "known_cost", "unpriced_calls", "decisions"),
        *("estimated_calls", "submitted", "approvals", "approved"),
    )
    HISTOGRAMS = ("latencies", "decision_times")
    PEAKS = ("queued", "running")

    span = models.PositiveIntegerField(choices=Span)
    audience = models.PositiveBigIntegerField(
        help_text="The user whose own work it counts, or 0 for all work."
    )
    facet = models.CharField(max_length=10, choices=Facet)
    start = models.DateTimeField()
    name = models.CharField(max_length=200, blank=True)

    submitted = models.PositiveBigIntegerField(default=0, db_default=0, help_text="Live tasks.")

    # Each time that a live task ended. One that is retried ends twice.
    succeeded = models.PositiveBigIntegerField(default=0)
    failed = models.PositiveBigIntegerField(default=0)
    cancelled = models.PositiveBigIntegerField(default=0)
    by_people = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0, help_text="From submission to end, of `succeeded` and `failed`.")
    latencies = models.JSONField(default=dict)

    # Of every task, since shadow and background tasks are billed too.
    model_calls = models.PositiveBigIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    known_cost = models.DecimalField(max_digits=20, decimal_places=8, default=0)
    unpriced_calls = models.PositiveBigIntegerField(default=0)
    estimated_calls = models.PositiveBigIntegerField(
        default=0, db_default=0, help_text="No usage was reported."
    )

    approvals = models.PositiveBigIntegerField(
        default=0, db_default=0, help_text="That live tasks asked for."
    )
    approved = models.PositiveBigIntegerField(
        default=0, db_default=0, help_text="Of `decisions`; not edited."
    )
    decisions = models.PositiveBigIntegerField(default=0)
    decision_times = models.JSONField(default=dict)

    queued = models.PositiveIntegerField(default=0, help_text="The most that were seen at once.")
    running = models.PositiveIntegerField(default=0, help_text="The most that were seen at once.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["span", "audience", "facet", "start", "name"], name="one_tally_per_period"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name or self.facet} from {self.start}"

    def add(self, other: "Tally") -> None:
        for name in self.SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in self.PEAKS:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        for name in self.HISTOGRAMS:
            if more := getattr(other, name):
                counts = Counter(getattr(self, name))
                counts.update(more)
                setattr(self, name, counts)

    @property
    def succeeded_or_failed(self) -> int:
        return self.succeeded + self.failed

    @property
    def ended(self) -> int:
        return self.succeeded_or_failed + self.cancelled + self.by_people

    @property
    def approvals_per_task(self) -> float | None:
        return self.approvals / self.submitted if self.submitted else None

    @property
    def approved_rate(self) -> float | None:
        return self.approved / self.decisions if self.decisions else None

    @property
    def success_rate(self) -> float | None:
        return self.succeeded / self.succeeded_or_failed if self.succeeded_or_failed else None

    @property
    def latency_mean(self) -> float | None:
        return self.seconds / self.succeeded_or_failed if self.succeeded_or_failed else None

    @property
    def latency_p50(self) -> float | None:
        return percentile(self.latencies, 0.5)

    @property
    def latency_p95(self) -> float | None:
        return percentile(self.latencies, 0.95)

    @property
    def decision_p50(self) -> float | None:
        return percentile(self.decision_times, 0.5)

    @property
    def decision_p95(self) -> float | None:
        return percentile(self.decision_times, 0.95)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> Decimal | None:
        return None if self.unpriced_calls else Decimal(self.known_cost)


class TallyMark(models.Model):
    """How far the events are read: row 1 for the rollups, row 2 for the export of traces.

    Row 3 is what `database_is_writable` writes to.
    """

    event = models.BigIntegerField(default=0, help_text="The highest id that was read.")
    gaps = models.JSONField(default=list, help_text="[first, last, when noticed] of lower ids not yet seen.")
    at = models.DateTimeField(default=EPOCH)

    def __str__(self) -> str:
        return f"Counted up to event {self.event}"
