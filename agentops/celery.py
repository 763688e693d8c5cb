"""The Celery application. Its messages are wake-ups: a lost or duplicate one only costs time."""

from typing import Any

from celery import Celery
from django.conf import settings

ADVANCE = "console.advance"


def broker_queue(queue: str = "") -> str:
    """Return the broker queue that wakes the workers of `queue`, or by default those that take any task."""
    return f"agentops.{queue}" if queue else "agentops"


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
        "broker_transport_options": {"socket_connect_timeout": 2, "socket_timeout": 5}
        if settings.PRODUCTION
        else {"polling_interval": 0.01},
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "task_default_queue": broker_queue(),
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        "worker_prefetch_multiplier": 0,
        "worker_redirect_stdouts": False,
    }
)
