import socket
from datetime import timedelta

from django.db.models.functions import Now

from console.actions import wakeups
from console.db import clock
from console.models import Worker
from console.process_state import this_process


def host_prefix() -> str:
    return f"{socket.gethostname()[:100]}:"


def send_heartbeat(name: str, concurrency: int, *, draining: bool = False, stopped: bool = False) -> None:
    clock.sync_if_due()
    state = {"heartbeat_at": Now(), "draining": draining, "stopped": stopped}
    if not Worker.objects.filter(name=name).update(**state):
        Worker.objects.filter(heartbeat_at__lt=Now() - timedelta(days=1)).delete()
        Worker.objects.create(
            name=name, concurrency=concurrency, queues=this_process.queues, started_at=Now(), **state
        )
        wakeups.console_changed()
