"""Which failures of a model call are tried again, and when."""

from dataclasses import dataclass
from enum import StrEnum


class Fault(StrEnum):
    """Each value begins the sentence that people read."""

    RATE_LIMIT = "The provider's rate limit was reached"
    SERVER = "The provider had a server error"
    CONNECTION = "The provider could not be reached, or the connection broke"
    TIMEOUT = "The model did not answer in time"
    MALFORMED = "The model wrote a tool call whose arguments are not complete JSON"
    AUTHENTICATION = "The provider refused the API key, so check the key and its permissions"
    BILLING = "The provider account is out of credit or over its quota, so check its billing"
    CONTEXT_LENGTH = "The prompt is longer than the model's context window"
    REQUEST = "The provider refused the request"
    OTHER = "The model call failed"


MAX_TRIES = {Fault.RATE_LIMIT: 5, Fault.SERVER: 3, Fault.CONNECTION: 3, Fault.TIMEOUT: 3, Fault.MALFORMED: 3}
# For a longer wait, the task releases its worker and is queued for later.
MAX_INLINE_WAIT_SECONDS = 10.0


@dataclass(frozen=True)
class Failure:
    fault: Fault
    detail: str = ""
    retry_after: float = 0
    final: bool = False  # The provider says not to retry.

    def __str__(self) -> str:
        return f"{self.fault}: {self.detail}" if self.detail else f"{self.fault}."


def delay(failure: Failure, tries: int, jitter: float) -> float | None:
    """Return the seconds until the next try, or None to give up. `jitter` is random, from 0 to 1."""
    if failure.final or tries >= MAX_TRIES.get(failure.fault, 1):
        return None
    if failure.fault == Fault.MALFORMED:
        return 0
    first = 1.0 if failure.fault == Fault.RATE_LIMIT else 0.25
    back_off = first * 2 ** (tries - 1)
    if failure.retry_after:
        return failure.retry_after + jitter * min(back_off, 1) / 2
    return back_off * (1 + jitter) / 2
