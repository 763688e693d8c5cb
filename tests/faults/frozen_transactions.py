"""Stands still inside the console's own transactions, and tells whether each was ended."""

import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from unittest.mock import patch

from django.db import connection
from django.db.models.functions import Now

from console.actions.agents.catalog import register_agent
from console.actions.tasks.transactions import lock_task
from console.db.cursors import binding_cursor
from console.db.errors import UNREACHABLE
from console.models import Agent, Task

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
    with binding_cursor() as cursor:
        cursor.executemany(STATEMENT, [[0.1], [0.1]])
    yield


POINTS = [between_statements, inside_a_pipeline, after_a_pipeline]


def stand_still(name, *entered):
    ended = False
    with suppress(*UNREACHABLE), ExitStack() as inside:
        for each in entered:
            inside.enter_context(each)
        ended = bool(select.select([connection.connection], [], [], 20)[0])
    return f"{name} {'was ended' if ended else 'kept its locks'}"


def holding_leases(task_ids):
    """Each point has a task locked, whose lease is about to expire."""

    def hold(point, task_id):
        task = Task.objects.filter(pk=task_id)
        task.update(status="running", lease_until=Now() + timedelta(seconds=3))
        return stand_still(point.__name__, lock_task(task), point())

    with ThreadPoolExecutor(len(POINTS)) as threads:
        print(*threads.map(hold, POINTS, task_ids), sep="\n")


def registering(agent):
    """It holds the agent's row, and no lease."""

    def freeze(*args, **options):
        print(stand_still("registering", after_a_pipeline()))

    with suppress(*UNREACHABLE), patch("console.actions.agents.catalog.register_contents", freeze):
        register_agent(agent, Agent.Source.GRAPHS, "", "It did not load.")
