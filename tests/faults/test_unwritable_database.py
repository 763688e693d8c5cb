"""/readyz and the Workers page say when the database answers and cannot be written."""

import errno
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from django.db import connection

from console.actions.operations import write_check
from tests.harness import PASSWORD, wait_for
from tests.harness.servers import Postgres
from tests.harness.stack import Stack

NOTICE = "The database cannot be written."


@pytest.fixture
def small_disk():
    # Not under pytest's tmp_path, which PostgreSQL's account may not enter.
    with tempfile.TemporaryDirectory(prefix="agentops-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("Mounting a tmpfs is not permitted here.")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with (disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError, match=f"{errno.ENOSPC}"):
        filler.writelines(iter(lambda: bytes(1 << 20), None))
    yield
    (disk / "filler").unlink()


@contextmanager
def watching(stack):
    """Yields a function that waits until /readyz and the Workers page agree with its argument."""
    with stack, httpx.Client(base_url=stack.url, trust_env=False, timeout=20) as visitor:
        form = {"csrfmiddlewaretoken": visitor.get("/admin/login/").cookies["csrftoken"]}
        visitor.post("/admin/login/", data=form | {"username": "viewer", "password": PASSWORD})

        def agrees(writable):
            ready, page = visitor.get("/readyz"), visitor.get("/admin/workers/")
            found = "writes" in ready.json()["problems"], NOTICE in page.text, ready.status_code
            return page.status_code == 200 and found == (
                (False, False, 200) if writable else (True, True, 503)
            )

        def expect(*, writable):
            wait_for(lambda: agrees(writable), what=f"the database to be reported as {writable=}")

        expect(writable=True)
        yield expect


@pytest.mark.slow
def test_a_full_disk_under_sqlite(tmp_path, small_disk):
    stack = Stack(tmp_path)
    stack.home.symlink_to(shutil.move(stack.home, small_disk))
    with watching(stack) as expect:
        with filled(small_disk):
            expect(writable=False)
        expect(writable=True)


@pytest.mark.slow
def test_a_full_disk_under_postgres(tmp_path, small_disk):
    with (
        Postgres(data=small_disk / "data") as postgres,
        watching(Stack(tmp_path, "production", postgres=postgres)) as expect,
    ):
        with filled(small_disk):
            expect(writable=False)
        expect(writable=True)


@pytest.mark.slow
def test_a_read_only_postgres(tmp_path):
    with Postgres() as postgres, watching(Stack(tmp_path, "production", postgres=postgres)) as expect:
        for read_only in (True, False):
            postgres.execute(f"ALTER SYSTEM SET default_transaction_read_only = {read_only}")
            postgres.execute("SELECT pg_reload_conf()")
            expect(writable=not read_only)


@pytest.mark.slow
def test_a_program_that_keeps_sqlites_write_lock(tmp_path):
    with watching(stack := Stack(tmp_path)) as expect:
        with closing(sqlite3.connect(stack.home / "db.sqlite3", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            expect(writable=False)
        expect(writable=True)


def test_a_read_only_sqlite_is_found_by_the_next_check_that_is_due(db, monkeypatch):
    monkeypatch.setattr(write_check, "_checked_at", float("-inf"))
    monkeypatch.setattr(write_check, "_writable", False)
    monkeypatch.setattr(write_check, "CACHE_SECONDS", 3600)
    assert write_check.database_is_writable()
    connection.connection.execute("PRAGMA query_only = ON")
    try:
        assert write_check.database_is_writable()
        monkeypatch.setattr(write_check, "CACHE_SECONDS", 0)
        assert not write_check.database_is_writable()
    finally:
        connection.connection.execute("PRAGMA query_only = OFF")
