"""A provider's rate limits, kept in its row so that they hold across workers without Redis."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Exists, F, OuterRef
from django.db.models.functions import Least, Now

from console.db import clock
from console.db.locks import lock_rate_limits
from console.models import Call, Event, Provider, Task
from console.policy import pacing
from console.process_state import this_process

_POLL_SECONDS = 0.1


def try_acquire(provider: Provider, tokens: int, *, first_in_line: bool) -> float:
    """Reserve capacity for one call and return 0, or return the seconds to wait before trying again."""
    if not provider.is_limited:
        return 0
    if not first_in_line:
        return _POLL_SECONDS
    lock_rate_limits()
    row = Provider.objects.annotate(now=Now()).get(pk=provider.pk)
    now = row.now.timestamp()
    paced = ((row.requests_until, row.requests_per_minute), (row.tokens_until, row.tokens_per_minute))
    if (wait := max(until - now if limit else 0 for until, limit in paced)) > 0:
        return wait
    if row.concurrent_calls and _count_in_flight(row) >= row.concurrent_calls:
        return _POLL_SECONDS
    row.requests_until = pacing.advance_clock(row.requests_until, now, 1, row.requests_per_minute)
    row.tokens_until = pacing.advance_clock(row.tokens_until, now, tokens, row.tokens_per_minute)
    row.save(update_fields=["requests_until", "tokens_until"])
    return 0


def adjust_tokens(provider: Provider, extra_tokens: int) -> None:
    """Charge or refund the difference between a call's actual tokens and its estimate."""
    if seconds := pacing.seconds_for(extra_tokens, provider.tokens_per_minute):
        lock_rate_limits()
        until = Least(F("tokens_until") + seconds, clock.now().timestamp() + pacing.MAX_WAIT_SECONDS)
        Provider.objects.filter(pk=provider.pk).update(tokens_until=until)


def other_tasks_are_waiting(users_and_agents: Iterable[tuple[int, int]]) -> bool:
    """Return whether another user's or agent's task in this worker's queues is due but unclaimed."""
    due = Task.objects.due().in_queues(this_process.queues)
    others = due.filter(not_before__lt=clock.now() - timedelta(seconds=1))
    for user, agent in users_and_agents:
        others = others.exclude(requester=user, agent=agent)
    return others.exists()


def _count_in_flight(provider: Provider) -> int:
    """Count the running calls.

    An interrupted call stays `started`, but stops counting when the lease that it was made under ends.
    """
    claimed_since = Event.objects.filter(
        task=OuterRef("task"), kind="task.running", at__gt=OuterRef("started_at")
    )
    return Call.objects.filter(
        ~Exists(claimed_since),
        provider=provider,
        status=Call.Status.STARTED,
        task__lease_until__isnull=False,
        worker=F("task__worker"),
    ).count()
