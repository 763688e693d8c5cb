"""Takes a question for a project's code from any process to a worker's runner, and brings the answer back.

In production mode both go through Redis, encrypted, since they hold callers' credentials and threads' state.
"""

import asyncio
import logging
import random
import secrets
import threading
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import redis
from django.conf import settings
from django.db import connection

from console import vault
from console.errors import Refused
from console.models import Worker
from console.protocol import framing
from console.protocol.messages import Answer, Inquiry, Message
from console.worker import built_in_graphs
from console.worker.loop import worker_loop
from console.worker.runners.pool import RunnerPool

logger = logging.getLogger(__name__)

_ANSWER_SECONDS = 35
_local_pool: RunnerPool | None = None
_senders = ThreadPoolExecutor(2, "answers")


class Unanswered(Refused):
    """The status is the one that the runner, or the project's auth, has chosen."""

    def __init__(self, message: str, status: int = 503) -> None:
        super().__init__(message)
        self.status = status


def ask(inquiry: Inquiry) -> Answer:
    """Call it outside a transaction. It blocks until the answer comes, or raises `Unanswered`."""
    if _local_pool and _local_pool.has_graph(inquiry.graph):
        _give_back_connection()
        answer = _ask_pool(_local_pool, inquiry).result()
    elif settings.PRODUCTION:
        answer = _ask_through_redis(inquiry)
    else:
        raise _no_worker()
    if answer.status != 200:
        raise Unanswered(str(answer.value), max(answer.status, 400))
    return answer


def serve(worker_name: str, pool: RunnerPool, stopped: threading.Event) -> None:
    global _local_pool
    _local_pool = pool
    if settings.PRODUCTION:
        listen = threading.Thread(
            target=_listen, args=[worker_name, pool, stopped], name="inquiries", daemon=True
        )
        listen.start()


def _ask_pool(pool: RunnerPool, inquiry: Inquiry) -> Future[Answer]:
    return asyncio.run_coroutine_threadsafe(pool.ask(inquiry), worker_loop())


def _ask_through_redis(inquiry: Inquiry) -> Answer:
    workers = _workers_with(inquiry.graph)
    _give_back_connection()
    key = secrets.token_hex(16)
    try:
        for name in workers:
            if _redis().publish(_channel(name), f"{key} {_seal(inquiry)}"):
                if found := _redis().blpop([_channel(key)], _ANSWER_SECONDS):
                    return _unseal(found[1])
                raise Unanswered("The worker that was asked did not answer in time. Try again.")
    except redis.RedisError as error:
        raise Unanswered("Redis is not available, so no worker can be asked. Try again shortly.") from error
    raise _no_worker()


def _workers_with(graph: str) -> Collection[str]:
    """One that drains comes last."""
    rows = list(Worker.objects.alive().values_list("draining", "name", "graphs"))
    random.shuffle(rows)
    rows.sort(key=lambda row: row[0])
    return [name for _, name, graphs in rows if graph in graphs or built_in_graphs.includes(graph)]


def _listen(worker_name: str, pool: RunnerPool, stopped: threading.Event) -> None:
    while not stopped.is_set():
        try:
            with _redis().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(_channel(worker_name))
                while not stopped.is_set():
                    if message := subscription.get_message(timeout=10):
                        _take(pool, *message["data"].split())
        except redis.RedisError:  # The worker's consumer reports the outage.
            stopped.wait(1)
        except Exception:
            logger.exception(
                "An inquiry could not be read. Do all processes have the same release and SECRET_KEY?"
            )


def _take(pool: RunnerPool, key: str, sealed: str) -> None:
    def send(answered: Future[Answer]) -> None:
        pipeline = _redis().pipeline().rpush(_channel(key), _seal(answered.result()))
        pipeline.expire(_channel(key), _ANSWER_SECONDS).execute()

    _ask_pool(pool, _unseal(sealed)).add_done_callback(lambda answered: _senders.submit(send, answered))


def _channel(name: str) -> str:
    return f"agentops.inquiries.{name}"


def _seal(message: Message) -> str:
    return vault.seal(framing.Envelope(message).encode().decode("latin-1"))


def _unseal(sealed: str) -> Any:
    data, size = vault.decrypt(sealed).encode("latin-1"), framing.HEADER.size
    return framing.decode(framing.read_header(data[:size]), data[size:]).message


def _no_worker() -> Unanswered:
    return Unanswered("This needs the graph's code, and no worker that has it is running. Try again shortly.")


def _give_back_connection() -> None:
    if connection.vendor == "postgresql":
        connection.close()


@cache
def _redis() -> Any:
    timeouts = {
        "socket_connect_timeout": 2,
        "socket_timeout": _ANSWER_SECONDS + 5,
        "health_check_interval": 10,
    }
    return redis.Redis.from_url(settings.REDIS_URL, decode_responses=True, max_connections=2000, **timeouts)
