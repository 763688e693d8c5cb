"""Which failures of a model call are tried again, and when."""

from console.protocol.providers import Failure, Fault

MAX_TRIES = {Fault.RATE_LIMIT: 5, Fault.SERVER: 3, Fault.CONNECTION: 3, Fault.TIMEOUT: 3, Fault.MALFORMED: 3}
# For a longer wait, the task releases its worker and is queued for later.
MAX_INLINE_WAIT_SECONDS = 10.0
_MAX_BACK_OFF_SECONDS = 8.0
_RETRIED_BY_CLIENTS = (Fault.RATE_LIMIT, Fault.SERVER, Fault.CONNECTION)


def delay(failure: Failure, tries: int, jitter: float) -> float | None:
    """Return the seconds until the next try, or None to give up. `jitter` is random, from 0 to 1."""
    own_tries = failure.tries if failure.fault in _RETRIED_BY_CLIENTS else 0
    if failure.final or failure.client_retries or tries >= max(MAX_TRIES.get(failure.fault, 1), own_tries):
        return None
    if failure.fault == Fault.MALFORMED:
        return 0
    first = 1.0 if failure.fault == Fault.RATE_LIMIT else 0.25
    back_off = min(first * 2 ** (tries - 1), _MAX_BACK_OFF_SECONDS)
    if failure.retry_after:
        return failure.retry_after + jitter * min(back_off, 1) / 2
    return back_off * (1 + jitter) / 2
