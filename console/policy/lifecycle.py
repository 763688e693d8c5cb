"""The statuses of a task, and the reasons why one stops without succeeding."""

from dataclasses import dataclass

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from console.policy.causes import in_english
from console.protocol.causes import NO_CAUSE, Cause, because


class Status(TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    WAITING = "waiting", _("Waiting")
    HELD = "held", _("Held")
    MANUAL = "manual", _("Manual")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


ENDED = (Status.SUCCEEDED, Status.FAILED, Status.CANCELLED)
UNFINISHED = tuple(status for status in Status if status not in ENDED)


class Reason(TextChoices):
    LEVEL_OFF = "level_off", "Level L1"
    PAUSED = "paused"
    HANDED_OVER = "handed_over", "Handed over"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted", "Stopped by its client"
    REJECTED = "rejected"
    BUDGET_EXCEEDED = "budget_exceeded", "Budget exceeded"
    STEP_LIMIT = "step_limit", "Step limit"
    LOOP_DETECTED = "loop_detected", "Loop detected"
    TIMEOUT = "timeout", "Time-out"
    PROVIDER_ERROR = "provider_error", "Provider error"
    RATE_LIMITED = "rate_limited", "Rate limit"
    QUOTA_EXCEEDED = "quota_exceeded", "Cool-down"
    NO_PRICE = "no_price", "No price"
    LENGTH = "length", "Reply cut off"
    CONTENT_FILTER = "content_filter", "Content filter"
    GAVE_UP = "gave_up", "Gave up"
    REPLAY_DIVERGED = "replay_diverged", "Replay diverged"
    AGENT_CHANGED = "agent_changed", "Agent changed"
    WORKER_LOST = "worker_lost", "Worker lost"
    ERROR = "error"


@dataclass(frozen=True)
class Stop:
    """The task's status after a run. `WAITING` becomes `QUEUED` if everything is decided by then."""

    status: Status
    reason: Reason | None = None
    cause: Cause = NO_CAUSE
    delay: float = 0  # For `QUEUED`: seconds before the task may run again.
    by_default: bool = False  # The limit that it names is one that nobody set.

    @property
    def detail(self) -> str:
        return in_english(self.cause)


WAIT = Stop(Status.WAITING)
REQUEUE = Stop(Status.QUEUED)
LEVEL_OFF = Stop(Status.HELD, Reason.LEVEL_OFF, because("level_l1"))


def failure(reason: Reason, cause: Cause) -> Stop:
    return Stop(Status.FAILED, reason, cause)
