"""Which workers take which agents' tasks. A worker that names no queue takes them all."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from console.models import Agent, Task, Worker
from console.policy.lifecycle import UNFINISHED

_CONSUMERS_CACHE_SECONDS = 5


@dataclass
class Queue:
    name: str
    agents: list[str]
    workers: int
    due: int = 0
    since: datetime | None = None


def worker_queues() -> list[list[str]]:
    """Return the queue names of each worker that is taking tasks."""
    return list(Worker.objects.consuming().values_list("queues", flat=True))


def _agents_with_work() -> QuerySet[Agent]:
    unfinished = Task.objects.filter(agent=OuterRef("pk"), status__in=UNFINISHED)
    return Agent.objects.filter(Q(archived=False) | Exists(unfinished))


def unserved_queues(workers: list[list[str]]) -> list[str]:
    """Return the agents' queues that none of `workers` takes. Having no workers is reported separately."""
    if not (workers and all(workers)):
        return []
    others = _agents_with_work().exclude(queue__in={name for names in workers for name in names})
    return list(others.order_by("queue").values_list("queue", flat=True).distinct())


def all_queues() -> list[Queue]:
    """Includes queues that only a worker names, so that a misspelling is visible."""
    workers, agents = worker_queues(), list(_agents_with_work().values_list("queue", "name"))
    queues = {
        name: Queue(
            name,
            agents=[agent for queue, agent in agents if queue == name],
            workers=sum(not names or name in names for names in workers),
        )
        for name in sorted({queue for queue, _ in agents}.union(*workers))
    }
    due = Task.objects.due().order_by().values_list("agent__queue").annotate(Count("pk"), Min("not_before"))
    for name, count, since in due:
        if queue := queues.get(name):
            queue.due, queue.since = count, since
    return list(queues.values())


def broker_queues_for(task_ids: Collection[UUID]) -> list[str]:
    """Return the broker queues that wake the workers for these tasks.

    A queue is listed once for each worker that could take one of them. Call it outside a transaction.
    """
    from agentops.celery import broker_queue

    if not settings.PRODUCTION:
        return [broker_queue()]
    try:
        workers = _cached_consumers(time.monotonic() // _CONSUMERS_CACHE_SECONDS) or [[]]
        tasks = Task.objects.filter(pk__in=task_ids).order_by()
        wanted = set(tasks.values_list("agent__queue", flat=True).distinct()) if any(workers) else set()
    finally:
        connection.close()
    # Never to a queue that nobody reads, where messages would pile up.
    readers = Counter(
        broker_queue(queue) for names in workers for queue in (wanted & {*names} if names else [""])
    )
    return [queue for queue, count in readers.items() for _ in range(min(count, len(task_ids)))]


@lru_cache(maxsize=1)
def _cached_consumers(period: float) -> list[list[str]]:
    return worker_queues()
