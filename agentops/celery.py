"""The Celery application. Its messages are wake-ups: losing or doubling one costs time, nothing else."""

from celery import Celery
from django.conf import settings

ADVANCE = "console.advance"


def broker_queue(queue: str = "") -> str:
    """What wakes the workers that are dedicated to `queue`, or else those that take any task."""
    return f"agentops.{queue}" if queue else "agentops"


# No Django fix-up: it would close the connection pool after every wake-up.
app = Celery("agentops", fixups=[])
app.add_defaults(
    lambda: {
        "broker_url": settings.REDIS_URL or "memory://localhost/",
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
