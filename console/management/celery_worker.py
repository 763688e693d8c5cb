"""Joins a worker to Celery's, whether `celery -A agentops worker` or one of our commands has started that."""

import logging
import signal
import sys
import threading
import time
from typing import Any

from celery import bootsteps
from celery.app import trace
from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

import console.preload  # noqa: F401
from agentops.celery import app, queue_of
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.management import process
from console.management.base import require_migrated
from console.process_state import this_process
from console.worker.worker import Worker

logger = logging.getLogger(__name__)


class RunsTasks(bootsteps.StartStopStep):
    """It needs the pool and not the broker, so tasks run even if Redis is down from the start."""

    requires = ("celery.worker.components:Pool",)

    def __init__(self, controller: Any, agentops_worker: Worker | None = None, **options: Any) -> None:
        self.by_celery, self.worker = agentops_worker is None, agentops_worker or _worker_for(controller)
        self.started = options.get("started") or threading.Event()

    def start(self, controller: Any) -> None:
        self.worker.start(controller)
        if self.by_celery:
            process.settle_in()
        self.started.set()

    def close(self, controller: Any) -> None:
        self.worker.stop_claiming()

    def stop(self, controller: Any, *, hurry: bool = False) -> None:
        if not self.by_celery:  # By remote control. The command drains, as on any other request to stop.
            return signal.raise_signal(signal.SIGTERM)
        at_once = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: at_once.set())
        if hurry:
            at_once.set()
        self.worker.drain(at_once)
        process.exit_now(controller.exitcode or 0)

    def terminate(self, controller: Any) -> None:
        self.stop(controller, hurry=True)


class PersistentConsumer(Consumer):
    """Celery stops at any error of the broker but a lost connection. Here the sweep finds tasks meanwhile."""

    def start(self) -> None:
        while True:
            try:
                return super().start()
            except Exception:
                logger.exception("Celery's consumer stopped, and is started again.")
                time.sleep(1)
                self.blueprint.restart(self, propagate=False)


def start_in_thread(worker: Worker) -> None:
    """Return once the worker takes tasks."""
    started, hostname = threading.Event(), f"agentops@{worker.name}"
    trace.setup_worker_optimizations(app, hostname)
    controller = app.WorkController(
        hostname=hostname,
        concurrency=worker.concurrency,
        without_gossip=True,
        without_mingle=True,
        use_eventloop=False,
        agentops_worker=worker,
        started=started,
    )
    thread = threading.Thread(target=controller.start, name="celery", daemon=True)
    thread.start()
    while not started.wait(0.05):
        if not thread.is_alive():
            raise CommandError("The worker did not start. The log above has the cause.")


def _worker_for(controller: Any) -> Worker:
    try:
        if not settings.PRODUCTION:
            raise CommandError("This command needs production mode. In embedded mode, run `agentops up`.")
        if controller.pool_cls is not TaskPool:
            raise CommandError("The pool must be `threads`. Graphs run in processes of their own already.")
        require_migrated()
        queues = [queue_of(name) for name in app.amqp.queues.consume_from]
        this_process.queues = sorted(queues) if all(queues) else []
        worker = Worker(controller.concurrency)
        worker.load()
    except (CommandError, ImproperlyConfigured, *DATABASE_CONNECTION_ERRORS) as error:
        sys.exit(f"Error: {error}")
    return worker
