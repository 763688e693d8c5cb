"""Bounds one reading of a run's stream by the size that it has once its references are expanded."""

import re

from console.protocol import attachments, large_values
from console.queries.events import BATCH_BYTES

# A reference states the size of its file or value, and a marker that of its history.
_STATED_SIZE = re.compile(rf'(?:{attachments.PREFIX}|{large_values.PREFIX}|"characters": ?)([0-9]{{1,10}})')


def within_size(batches: list[tuple[int, str]]) -> tuple[list[tuple[int, str]], bool]:
    """Return the first batches, up to the one that passes the size, and whether any are left."""
    size = 0
    for count, (_, text) in enumerate(batches, 1):
        size += len(text) + sum(map(int, _STATED_SIZE.findall(text)))
        if size > BATCH_BYTES:
            return batches[:count], count < len(batches)
    return batches, False
