"""Stands still inside the console's own transactions, each with a task locked whose lease is about to expire."""

import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import connection
from django.db.models.functions import Now

from console import db
from console.actions.tasks.transactions import lock_task
from console.db.errors import UNREACHABLE
from console.models import Task

# It is slow, so that the client has to ask for its result, as it does on a busy server.
STATEMENT = "SELECT pg_sleep(%s)"


@contextmanager
def between_statements():
    yield


@contextmanager
def inside_a_pipeline():
    """PostgreSQL counts the session as active, so its idle time-out does not apply."""
    with connection.wrap_database_errors, connection.connection.pipeline():
        connection.connection.execute(STATEMENT, [0.1]).fetchall()
        yield


@contextmanager
def after_a_pipeline():
    """The session is idle, but the client's last request for results has stopped the timer."""
    db.execute_many(STATEMENT, [[0.1], [0.1]])
    yield


POINTS = [between_statements, inside_a_pipeline, after_a_pipeline]


def stand_still(point, task_id):
    task, ended = Task.objects.filter(pk=task_id), False
    task.update(status="running", lease_until=Now() + timedelta(seconds=3))
    with suppress(*UNREACHABLE), lock_task(task), point():
        ended = bool(select.select([connection.connection], [], [], 20)[0])
    return f"{point.__name__} {'was ended' if ended else 'kept its locks'}"


def main(task_ids):
    with ThreadPoolExecutor(len(POINTS)) as threads:
        print(*threads.map(stand_still, POINTS, task_ids), sep="\n")
