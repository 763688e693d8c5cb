"""The Celery application. Each run of a task is a Celery task. A lost or duplicate message only costs time."""

import os
from typing import Any

import django
from celery import Celery, signals
from django.apps import apps
from django.conf import settings

from console.policy.queues import DEFAULT_CONCURRENCY

ADVANCE, RUN = "console.advance", "console.run"
# A wake-up that its worker never acknowledges need not be kept for another.
_REDIS_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 5, "ack_emulation": False}

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentops.settings")  # For `celery -A agentops`.


def broker_queue(queue: str = "") -> str:
    """Return the broker queue that wakes the workers of `queue`, or by default those that take any task."""
    return f"agentops.{queue}" if queue else "agentops"


def queue_of(name: str) -> str:
    """The reverse of `broker_queue`. It also takes a queue's own name, as in `celery worker -Q reports`."""
    return "" if name == broker_queue() else name.removeprefix("agentops.")


def _broker_url() -> str:
    return settings.REDIS_URL or "memory://localhost/"


class _Celery(Celery):
    """Ignores CELERY_BROKER_URL and the like, which a graph's project may set for its own Celery app."""

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(_broker_url(), **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(_broker_url(), **options)


# No Django fix-up: it would close the connection pool after every wake-up.
app = _Celery("agentops", fixups=[])
app.add_defaults(
    lambda: {
        "broker_url": _broker_url(),
        "broker_transport_options": _REDIS_OPTIONS if settings.PRODUCTION else {"polling_interval": 0.01},
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "task_default_queue": broker_queue(),
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_cancel_long_running_tasks_on_connection_loss": True,  # It spares runs. Celery warns without it.
        "worker_concurrency": DEFAULT_CONCURRENCY,
        "worker_consumer": "console.management.celery_worker:PersistentConsumer",
        "worker_enable_remote_control": settings.PRODUCTION,
        "worker_pool": "threads",
        "worker_hijack_root_logger": False,
        "worker_prefetch_multiplier": 0,
        "worker_redirect_stdouts": False,
    }
)
app.steps["worker"].add("console.management.celery_worker:RunsTasks")


@signals.worker_init.connect
def _set_up_django(**options: Any) -> None:
    if not apps.ready:
        django.setup()
