import psycopg
import pytest
from psycopg_pool import ConnectionPool

from console.db import health_checks
from tests.harness import wait_for


@pytest.fixture
def pool(postgres, monkeypatch):
    monkeypatch.setattr(health_checks, "TRUSTED_SECONDS", 3600)
    options = {"connection_class": health_checks.PooledConnection, "kwargs": {"autocommit": True}}
    url = postgres.url(postgres.create_database())
    with ConnectionPool(url, min_size=1, check=ConnectionPool.check_connection, **options) as pool:
        yield pool


def backend_of(pool):
    with pool.connection() as connection:
        return connection.execute("SELECT pg_backend_pid()").fetchone()[0]


def ask(pool, sql, *params):
    with psycopg.connect(pool.conninfo) as other:
        return other.execute(sql, params).fetchall()


@pytest.mark.parametrize(("trusted_seconds", "last_query"), [(3600, "SELECT pg_backend_pid()"), (0, "")])
def test_only_a_connection_that_has_just_answered_is_spared_the_check(
    pool, monkeypatch, trusted_seconds, last_query
):
    backend = backend_of(pool)
    monkeypatch.setattr(health_checks, "TRUSTED_SECONDS", trusted_seconds)
    with pool.connection():
        assert ask(pool, "SELECT query FROM pg_stat_activity WHERE pid = %s", backend) == [(last_query,)]


def test_a_connection_that_the_server_has_just_ended_is_replaced(pool):
    ended = backend_of(pool)
    ask(pool, "SELECT pg_terminate_backend(%s)", ended)
    wait_for(lambda: not ask(pool, "SELECT 1 FROM pg_stat_activity WHERE pid = %s", ended), what="its end")
    assert backend_of(pool) != ended
