"""/healthz and /readyz. They need no sign-in, so they name what is wrong and leave the cause to the log."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import redis
from django.conf import settings
from django.db import connection
from django.db.models import Max, Min
from django.db.models.functions import Now
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.actions.operations.write_check import database_is_writable
from console.agents.reference import REFERENCE_AGENTS
from console.db import clock
from console.db.deadlines import set_thread_deadline
from console.models import Task, Worker
from console.queries.deployments import stuck_runners, unserved_graphs
from console.queries.migrations import has_unapplied_migrations
from console.queries.queues import unserved_queues, worker_queues

DEADLINE_SECONDS = 2
_GIVE_UP_SECONDS = 5  # On a database call, so that a later request gets a new check.
PROBLEMS = {
    "database": "The database does not answer.",
    "migrations": "The database has unapplied migrations: run the command `migrate`.",
    "writes": "The database cannot be written: its disk may be full, or it may be read-only.",
    "redis": "Redis does not answer.",
    "worker": "No worker is taking tasks: run the command `worker`.",
    "queue": "No worker takes these queues: {queues}.",
    "graph": "Tasks wait for a graph that no worker can run: the Workers page names it.",
    "runner": "A runner is stuck: the Workers page names the task that holds it.",
}
_FIGURES = (
    "workers",
    "last_heartbeat",
    "tasks_held",
    "tasks_stranded",
    "oldest_queued_seconds",
    "stuck_runners",
)
logger = logging.getLogger(__name__)


class _Probe:
    """Runs a check in its own thread. Requests share the run, so a hung backend ties up only one thread."""

    def __init__(self, name: str, check: Callable[[], dict[str, Any]]) -> None:
        self._name, self._check = name, check
        self._lock = threading.Lock()
        self._run: Future[dict[str, Any]] | None = None

    def start(self) -> Future[dict[str, Any]]:
        with self._lock:
            if self._run is None or self._run.done():
                self._run = Future()
                # A daemon, unlike a pool's thread, does not keep the process from exiting.
                threading.Thread(target=self._run_check, args=[self._run], daemon=True).start()
            return self._run

    def _run_check(self, run: Future[dict[str, Any]]) -> None:
        set_thread_deadline(_GIVE_UP_SECONDS)
        try:
            run.set_result(self._check())
        except Exception as error:
            logger.warning("The check of %s failed: %r", self._name, error)
            run.set_result({self._name: False})


def _check_database() -> dict[str, Any]:
    try:
        if has_unapplied_migrations():
            return {"database": True, "migrations": False}
        workers = worker_queues()
        unserved = unserved_queues(workers)
        oldest = Task.objects.due().aggregate(since=Min("not_before"))["since"]
        return {
            "database": True,
            "migrations": True,
            "writes": database_is_writable(),
            "worker": bool(workers),
            "queue": not unserved,
            "unserved_queues": unserved,
            "graph": not unserved_graphs([*REFERENCE_AGENTS]),
            "runner": not (stuck := stuck_runners()),
            "stuck_runners": stuck,
            "workers": len(workers),
            "last_heartbeat": Worker.objects.aggregate(last=Max("heartbeat_at"))["last"],
            "tasks_held": Task.objects.filter(lease_until__gt=Now()).count(),
            "tasks_stranded": Task.objects.filter(lease_until__lte=Now()).count(),
            "oldest_queued_seconds": round(max((clock.now() - oldest).total_seconds(), 0), 1)
            if oldest
            else None,
        }
    finally:
        connection.close()


def _check_redis() -> dict[str, Any]:
    timeouts = {"socket_timeout": DEADLINE_SECONDS, "socket_connect_timeout": DEADLINE_SECONDS}
    with redis.Redis.from_url(settings.REDIS_URL, **timeouts) as client:
        return {"redis": bool(client.ping())}


_PROBES = {"database": _Probe("database", _check_database)}
if settings.PRODUCTION:
    _PROBES["redis"] = _Probe("redis", _check_redis)


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def readyz(request: HttpRequest) -> JsonResponse:
    runs = {name: probe.start() for name, probe in _PROBES.items()}
    wait(runs.values(), DEADLINE_SECONDS)
    found: dict[str, Any] = {}
    for name, run in runs.items():
        found |= run.result() if run.done() else {name: False}
    problems = [name for name in PROBLEMS if found.get(name) is False]
    unserved = found.get("unserved_queues", [])
    report = {
        "status": "not ready" if problems else "ok",
        "problems": problems,
        "detail": " ".join(PROBLEMS[name].format(queues=", ".join(unserved)) for name in problems)
        or "Ready.",
        "unserved_queues": unserved,
        **{figure: found.get(figure) for figure in _FIGURES},
    }
    return JsonResponse(report, status=503 if problems else 200)
