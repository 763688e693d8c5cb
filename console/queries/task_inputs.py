"""Reads the inputs of many tasks. Each may have megabytes, so a list never holds them all."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models.lookups import LessThan

from console.models import Task
from console.protocol.large_values import LARGE_BYTES
from console.queries.sizes import text_length


def with_inputs(tasks: Collection[Task]) -> Iterator[tuple[Task, Any]]:
    """Yield each task that still exists, with its input. Small inputs share a query, and large ones come singly."""
    # As rows, so that a viewer's are redacted.
    rows = Task.objects.only("input", "requester").order_by()
    is_small = LessThan(text_length("input"), LARGE_BYTES)
    small = rows.filter(is_small).in_bulk([task.pk for task in tasks])
    for task in tasks:
        if row := small.get(task.pk) or rows.filter(pk=task.pk).first():
            yield task, row.input
