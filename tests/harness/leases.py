"""A worker's transactions, for one task at a time."""

from contextlib import contextmanager

from console.actions.tasks import claims, leases


def claim_next(worker):
    return next(claims.claim(worker, 1, suspects=1, background=1), None)


@contextmanager
def holding(lease):
    """Gives None if the fence has moved."""
    with leases.write_transaction([lease], lock_timeout=1) as held:
        yield held.get(lease)
