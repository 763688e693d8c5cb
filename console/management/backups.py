"""Backup files: a copy of the SQLite database, or pg_dump's archive."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection
from django.db.migrations.loader import MigrationLoader

_MAGIC_BYTES = {"sqlite": b"SQLite format 3\0", "postgresql": b"PGDMP"}


def write(path: Path) -> None:
    """Atomically write a consistent snapshot of a running console, readable only by its owner."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
        temp_path = Path(folder, "draft")
        if connection.vendor == "postgresql":
            _run_pg_tool("pg_dump", "--format=custom", f"--file={temp_path}")
        else:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(temp_path)])
        temp_path.chmod(0o600)
        with temp_path.open("rb+") as file:
            os.fsync(file.fileno())
        temp_path.rename(path)


def vendor_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(16)
    for vendor, magic in _MAGIC_BYTES.items():
        if start.startswith(magic):
            return vendor
    raise CommandError(
        f"{path} is not a file that the command `backup` wrote. If it is compressed, unpack it."
    )


def copy_sqlite(path: Path, target: sqlite3.Connection) -> None:
    """Copy the backup into `target`, unless it is damaged or from a later version."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as source:
        try:
            (check_result,) = source.execute("PRAGMA quick_check(1)").fetchone()
            applied = set(source.execute("SELECT app, name FROM django_migrations WHERE app = 'console'"))
        except sqlite3.Error as error:
            check_result, applied = str(error), set()
        if check_result != "ok" or not applied:
            cause = "it has none of our tables" if check_result == "ok" else check_result
            raise CommandError(f"{path} is damaged, or not the console's: {cause}. Nothing was changed.")
        if applied - set(MigrationLoader(None).disk_migrations):
            raise CommandError(f"{path} is from a later version. Upgrade first. Nothing was changed.")
        source.backup(target)


def load(path: Path) -> None:
    """Load a backup into a database of the same vendor, all or nothing."""
    if connection.vendor == "postgresql":
        _load_archive(str(path.resolve()))
    else:
        connection.ensure_connection()
        copy_sqlite(path, connection.connection)
    connection.close()


def _load_archive(path: str) -> None:
    """Restore an archive without its extensions: no table needs one, and only a superuser may manage them."""
    with tempfile.NamedTemporaryFile("w") as wanted:
        entries = _run_pg_tool("pg_restore", "--list", path).splitlines(keepends=True)
        _require_no_extra_tables(entries)
        wanted.writelines(entry for entry in entries if " EXTENSION " not in entry)
        wanted.flush()
        replacing = ("--clean", "--if-exists", "--single-transaction", f"--use-list={wanted.name}")
        _run_pg_tool("pg_restore", *replacing, "--no-owner", "--no-privileges", "--no-comments", path)


def _require_no_extra_tables(entries: list[str]) -> None:
    """Raise if the backup lacks some tables: the restore would keep them, and their keys would block it."""
    archived = {word for entry in entries if " TABLE " in entry for word in entry.split()}
    lacking = set(connection.introspection.table_names()) - archived
    team_tables = {
        model._meta.db_table for app in team_apps() for model in app.get_models() if model._meta.managed
    }
    if any(name.startswith("console_") or name in team_tables for name in lacking):
        raise CommandError(
            "This database has tables that the backup lacks, such as a later version's. "
            "Point DATABASE_URL at a new database, and do not migrate it first."
        )


def team_apps() -> list[AppConfig]:
    return [app for app in apps.get_app_configs() if app.name in settings.TEAM_APPS]


def _run_pg_tool(program: str, *arguments: str) -> str:
    from psycopg.conninfo import make_conninfo

    params = connection.get_connection_params()
    address = {key: value for key, value in params.items() if type(value) in (str, int) and value}
    # Passed in the environment, not in the arguments, which every user of the host can read.
    password = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command = [program, "--no-password", f"--dbname={make_conninfo(**address)}", *arguments]
    try:
        process = subprocess.run(command, env=os.environ | password, capture_output=True, text=True)
    except FileNotFoundError:
        raise CommandError(
            f"{program} is missing. Install PostgreSQL's client, of the server's version."
        ) from None
    if process.returncode:
        raise CommandError(f"{process.stderr.strip()[-2000:]}\nNothing was changed.")
    return process.stdout
