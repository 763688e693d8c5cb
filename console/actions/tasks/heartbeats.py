import socket
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from console.actions import wakeups
from console.actions.audit import audit
from console.db import clock
from console.models import Worker
from console.process_state import this_process
from console.queries.access import Actor


def host_prefix() -> str:
    return f"{socket.gethostname()[:100]}:"


def send_heartbeat(name: str, concurrency: int, **state: Any) -> None:
    """`state` has other fields of the worker's row."""
    clock.sync_if_due()
    state["heartbeat_at"] = Now()
    if not Worker.objects.filter(name=name).update(**state):
        Worker.objects.filter(heartbeat_at__lt=Now() - timedelta(days=1)).delete()
        Worker.objects.create(
            name=name, concurrency=concurrency, queues=this_process.queues, started_at=Now(), **state
        )
        wakeups.console_changed()


@transaction.atomic
def ask_workers_to_reload(*, actor: Actor) -> dict[str, int]:
    """Return each worker's name, with the count that its `reloads_done` has when it has answered."""
    workers = list(Worker.objects.consuming().select_for_update())
    for worker in workers:
        audit("worker.reload_asked", worker, actor=actor)
    Worker.objects.filter(pk__in=[worker.pk for worker in workers]).update(
        reloads_asked=F("reloads_asked") + 1
    )
    return {worker.name: worker.reloads_asked + 1 for worker in workers}


def record_code(name: str, **state: Any) -> None:
    """Update a worker's row between heartbeats, so that open cards say at once that the code has changed."""
    Worker.objects.filter(name=name).update(**state)
    wakeups.console_changed()
