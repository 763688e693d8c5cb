"""Reads a task's events in batches that are bounded by size as well as by count."""

from itertools import accumulate

from django.db.models import QuerySet

from console.models import Event
from console.queries.sizes import text_length

BATCH_BYTES = 1 << 20


def next_batch(events: QuerySet[Event], limit: int) -> tuple[list[Event], bool]:
    """Return the first events, at least one if there is any, and whether more follow."""
    sizes = [*events.values_list(text_length("data"), flat=True)[: limit + 1]]
    count = sum(total <= BATCH_BYTES for total in accumulate(sizes[:limit])) or 1
    return [*events[:count]] if sizes else [], len(sizes) > count
