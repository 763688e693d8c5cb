"""The two Celery tasks: a wake-up, which comes through the broker, and a run, which lasts from claim to release."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from uuid import UUID, uuid4

from celery.app.trace import build_tracer
from celery.worker import state
from celery.worker.request import Request
from kombu import Message

from agentops.celery import ADVANCE, RUN, app
from console.actions.tasks.leases import Lease
from console.models import Task

logger = logging.getLogger(__name__)


def register(wake: Callable[[], None], execute: Callable[[Lease], str]) -> None:
    def on_wake_up(task: Any, app: Any, consumer: Any) -> Callable[..., None]:
        """It takes no place in the pool. Which task is next is the database's to say, so that turns are fair."""

        def handle(message: Any, body: Any, ack: Any, *others: Any) -> None:
            wake()
            ack(logger, consumer.connection_errors)

        return handle

    def advance(task_id: str) -> None:
        wake()

    def run(task_id: str, *, agent: str, fence: int) -> str:
        return execute(Lease(UUID(task_id), fence))

    app.task(name=ADVANCE, lazy=False, Strategy=staticmethod(on_wake_up))(advance)
    task = app.task(name=RUN, lazy=False)(run)
    # Celery would build it only once the broker has answered.
    task.__trace__ = build_tracer(RUN, task, app=app)


def submit(controller: Any, task: Task) -> Future[object]:
    """Put a claimed task in this Celery worker's pool.

    Only this worker holds its lease, so the broker has nothing to route, and it runs the same while Redis is down.
    """
    arguments = {"agent": task.agent.name, "fence": task.fence}
    sent = app.amqp.as_task_v2(str(uuid4()), RUN, [str(task.pk)], arguments, ignore_result=True)
    events = controller.consumer.event_dispatcher
    request = Request(
        Message(headers=sent.headers, properties=sent.properties, delivery_info={}),
        body=sent.body,
        decoded=True,
        app=app,
        hostname=controller.hostname,
        eventer=_BestEffort(events) if events and events.enabled else None,
    )
    request.send_event("task-received", name=RUN, args=request.argsrepr, kwargs=request.kwargsrepr, retries=0)
    state.task_reserved(request)
    return request.execute_using_pool(controller.pool).f


class _BestEffort:
    """Sends the events that Flower shows. A run must start and end whether or not Redis takes them."""

    enabled = True

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def send(self, kind: str, **fields: Any) -> None:
        try:
            self._dispatcher.send(kind, **fields)
        except Exception as error:
            logger.debug("An event for Celery's monitors was not sent: %r", error)
