"""Failed tasks, grouped by cause.

The groups are worked out as they are read, from the text that the reader may see. So they follow redaction,
retention and erasure, and a task leaves its group as soon as it is retried.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import F, QuerySet
from django.db.models.fields.json import KT

from console.models import Event, Task
from console.policy.failures import error_kind
from console.policy.lifecycle import Reason, Status
from console.queries.access import tasks_for
from console.queries.names import agent_ids
from console.queries.redaction import is_viewer_only, redactor
from console.queries.text_search import MASK

MAX_FAILURES = 1000
_LAST_EVENTS = 50  # The failure of a node is among these, with the ends of those that ran beside it.


class Failure(NamedTuple):
    id: UUID
    ended_at: datetime


@dataclass(frozen=True)
class Group:
    key: str
    agent: str
    stop_reason: str
    node: str  # Only for an error of the graph's own. A limit or an outage is the same wherever it strikes.
    stop_detail: str  # Of the newest.
    tasks: list[Failure]  # Newest first.

    @property
    def first_at(self) -> datetime:
        return self.tasks[-1].ended_at

    @property
    def last_at(self) -> datetime:
        return self.tasks[0].ended_at


@dataclass(frozen=True)
class Failures:
    groups: list[Group]  # The largest first.
    # Set if there are more than `MAX_FAILURES`: the `until` that gives the rest.
    older_until: datetime | None


def failed_tasks(reader: User | AnonymousUser, since: datetime) -> QuerySet[Task]:
    """The live tasks that failed since then and have not been retried, newest first."""
    tasks = tasks_for(reader).filter(mode=Task.Mode.LIVE, background=False)
    return tasks.filter(status=Status.FAILED, ended_at__gte=since).order_by("-ended_at")


def failures_for(
    reader: User, since: datetime, *, until: datetime | None = None, agent: str = ""
) -> Failures:
    tasks = failed_tasks(reader, since)
    if until:
        tasks = tasks.filter(ended_at__lte=until)
    if agent:
        tasks = tasks.filter(agent__in=agent_ids(agent))
    columns = ("pk", "ended_at", "agent__name", "stop_reason", "stop_detail")
    rows = list(tasks.values_list(*columns, named=True)[: MAX_FAILURES + 1])
    older_until = rows.pop().ended_at if len(rows) > MAX_FAILURES else None
    nodes = _failed_nodes([row.pk for row in rows if row.stop_reason == Reason.ERROR])
    as_shown = cache(redactor() if is_viewer_only(reader) else str)
    kind_of = cache(lambda text: error_kind(MASK.sub("0", text)))
    groups: dict[tuple[str, str, str, str], Group] = {}
    for row in rows:
        detail, place = as_shown(row.stop_detail), (row.agent__name, row.stop_reason, nodes.get(row.pk, ""))
        if (cause := (*place, kind_of(detail))) not in groups:
            groups[cause] = Group(sha256(repr(cause).encode()).hexdigest()[:12], *place, detail, [])
        groups[cause].tasks.append(Failure(row.pk, row.ended_at))
    return Failures(sorted(groups.values(), key=lambda group: -len(group.tasks)), older_until)


def _failed_nodes(task_ids: list[UUID]) -> dict[UUID, str]:
    """Return the innermost node that raised each task's error.

    `Task.node` is the one that started last, which among parallel branches is a matter of chance.
    """
    events = Event.objects.filter(task__in=task_ids, seq__gt=F("task__last_seq") - _LAST_EVENTS)
    events = events.filter(kind="node.failed")
    # An error passes up through the nodes around the one that raised it, and the last is the task's.
    raised_in: dict[UUID, dict[str, str]] = defaultdict(dict)
    nodes = {}
    for task_id, node, error in events.order_by("seq").values_list(
        "task", KT("data__node"), KT("data__error")
    ):
        nodes[task_id] = raised_in[task_id].setdefault(error, node)
    return nodes
