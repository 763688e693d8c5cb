"""A worker's transactions, for one task at a time."""

from contextlib import contextmanager

from console.actions.tasks import claims, leases
from console.models import Agent


def claim(worker, count):
    """As a worker that has every agent's graph."""
    return list(claims.claim(worker, claims.Room(count), ("", *Agent.objects.values_list("name", flat=True))))


def claim_next(worker):
    return next(iter(claim(worker, 1)), None)


@contextmanager
def holding(lease):
    """Gives None if the fence has moved."""
    with leases.write_transaction([lease], lock_timeout=1) as held:
        yield held.get(lease)
