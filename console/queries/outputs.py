"""Reads a graph's output, whose long histories and large values are stored apart from it."""

import json
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Q

from console.models import OutputMessage, Task
from console.models.redaction import current_redactor
from console.policy import histories
from console.protocol.large_values import LARGE_BYTES
from console.queries.large_values import whole


class Histories:
    """Puts long histories back. It keeps what it has read, and redacts nothing."""

    def __init__(self) -> None:
        self._texts: dict[tuple[UUID, int], str] = {}

    def load(self, values: Iterable[tuple[UUID, Any]]) -> None:
        """Read what these need in one query. Each comes with its thread."""
        wanted = []
        for thread, value in values:
            ranges = (one for marker in histories.markers_in(value) for one in marker["numbers"])
            if missing := [each for each in histories.in_ranges(ranges) if (thread, each) not in self._texts]:
                wanted.append(Q(thread=thread, number__range=(min(missing), max(missing))))
        if wanted:
            rows = OutputMessage.objects.filter(reduce(or_, wanted)).values_list("thread", "number", "text")
            self._texts.update(((thread, number), text) for thread, number, text in rows)

    def expand(self, value: Any, thread: UUID) -> Any:
        self.load([(thread, value)])
        return histories.expand(value, lambda marker: self.messages_of(marker, thread))

    def messages_of(self, marker: dict[str, Any], thread: UUID) -> list[Any]:
        """Retention may have deleted them meanwhile."""
        texts = (self._texts.get((thread, number)) for number in histories.in_ranges(marker["numbers"]))
        return [json.loads(text) for text in texts if text]


def restore_histories(tasks: Iterable[Task], *, bounded: bool = False) -> None:
    """Put the histories back in the tasks' `output`, as redacted as the rest. Do not save the tasks afterwards.

    With `bounded`, a large history keeps its marker.
    """

    def is_wanted(task: Task) -> bool:
        markers = histories.markers_in(task.output)
        return bool(markers) and not (bounded and sum(each["characters"] for each in markers) >= LARGE_BYTES)

    stored, wanted = Histories(), [*filter(is_wanted, tasks)]
    stored.load((task.thread_id, task.output) for task in wanted)
    for task in wanted:
        task.output = _with_history(task, stored)


def _with_history(task: Task, stored: Histories) -> Any:
    redactor_for = current_redactor.get() if task.redacted else None
    redact = (redactor_for and redactor_for(task)) or list
    return histories.expand(task.output, lambda marker: redact(stored.messages_of(marker, task.thread_id)))


def restore_whole(task: Task) -> None:
    """Also put back its large values, unless it is redacted: that would take too long."""
    restore_histories([task])
    if not task.redacted:
        task.output, task.answer = whole([task.output, task.answer], task.thread_id)
