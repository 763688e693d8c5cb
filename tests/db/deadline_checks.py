"""Checks of `console.db.deadlines`, for a process whose database is PostgreSQL."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import psycopg
import pytest
from django.db import OperationalError, connection, transaction

from console import db
from console.db import health_checks
from console.db.deadlines import deadline, set_default_deadline, set_thread_deadline
from console.db.errors import classify_errors, reconnect
from console.models import TallyMark
from tests.harness import wait_for
from tests.harness.black_hole import BlackHole

SECONDS = 1
LONGER = f"SELECT 1 FROM pg_sleep({SECONDS * 1.2})"
INSERT = "INSERT INTO console_tallymark VALUES (%s, 0, '[]', now())"


@contextmanager
def swallowed(hole, *words):
    """The block fails, its connection is closed, and the next one works."""
    connection.ensure_connection()
    silent, abandoned = connection.connection, hole.abandoned
    hole.swallow_next(*words)
    with pytest.raises(OperationalError, match="did not answer within 1 s"), deadline(SECONDS):
        yield
    wait_for(lambda: hole.abandoned == abandoned + 1, what="the connection to be closed")
    reconnect()
    assert not TallyMark.objects.filter(pk__gte=100).exists()
    assert connection.connection is not silent


def a_query(hole):
    with swallowed(hole, b"console_tallymark"):
        TallyMark.objects.count()


def a_query_in_a_savepoint(hole):
    with swallowed(hole, b"console_tallymark"), transaction.atomic(), transaction.atomic():
        TallyMark.objects.count()


def a_commit(hole):
    with swallowed(hole, b"COMMIT"), transaction.atomic():
        TallyMark.objects.create(pk=100)


def a_pipeline(hole):
    with swallowed(hole, b"console_tallymark"), transaction.atomic():
        db.insert_many(INSERT, [(101,), (102,)])


def the_drivers_own_pipeline(hole):
    with (
        swallowed(hole, b"console_tallymark"),
        classify_errors(),
        db.raw_cursor() as cursor,
        cursor.connection.pipeline(),
    ):
        cursor.execute(INSERT, [103])


def the_pools_check(hole):
    reconnect()
    abandoned = hole.abandoned
    hole.swallow_next(b"Q\0\0\0\5\0")  # An empty query.
    with deadline(SECONDS), patch.object(health_checks, "TRUSTED_SECONDS", 0):
        assert db.execute("SELECT 1") == [(1,)]
    wait_for(lambda: hole.abandoned == abandoned + 1, what="the connection to be closed")


def a_wait_for_a_lock_ends_on_the_server_too(hole):
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as other:
        other.execute("SELECT pg_advisory_lock(1)")
        with pytest.raises(OperationalError), deadline(SECONDS):
            db.execute("SELECT pg_advisory_lock(1)")
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
        wait_for(lambda: not other.execute(waiting).fetchall(), timeout=10, what="the server to stop waiting")
    reconnect()


def a_threads_deadline_replaces_the_default_for_that_thread_alone(hole):
    assert db.execute(LONGER) == [(1,)]
    set_default_deadline(SECONDS)
    set_thread_deadline(60)
    with ThreadPoolExecutor() as threads:
        other = threads.submit(db.execute, LONGER)
        assert db.execute(LONGER) == [(1,)]
    assert isinstance(other.exception(), OperationalError)


CHECKS = [
    a_query,
    a_query_in_a_savepoint,
    a_commit,
    a_pipeline,
    the_drivers_own_pipeline,
    the_pools_check,
    a_wait_for_a_lock_ends_on_the_server_too,
    a_threads_deadline_replaces_the_default_for_that_thread_alone,
]


def main():
    with BlackHole(connection.settings_dict["PORT"]) as hole:
        connection.close()
        connection.close_pool()
        connection.settings_dict["PORT"] = hole.server_address[1]
        for check in CHECKS:
            check(hole)
            print(check.__name__, "passed")
