from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser, call_command
from django.db import connection

from console.actions.operations.restoring import hold_restored_work, reseal_secrets
from console.errors import Invalid
from console.formats.text_files import NotText, decode_text
from console.management import backups, sqlite_to_postgres
from console.management.base import ConsoleCommand
from console.memory.actions import ensure_pgvector
from console.models import Version, Worker


class Command(ConsoleCommand):
    help = "Fill an unused database from a backup, and leave the level at L1 (docs/how-to/back-up-and-restore.md)."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", type=Path, help="An embedded backup also fits PostgreSQL.")
        source.add_argument(
            "--hold-only", action="store_true", help="For a database that was restored by other means."
        )
        parser.add_argument(
            "--key-file", type=Path, help="Holds the SECRET_KEY that the backup was made under."
        )

    def handle(self, *, file: Path | None, key_file: Path | None, **options: Any) -> None:
        try:
            old_key = _read_key(key_file) if key_file else ""
            if file:
                _load(file)
        except OSError as error:
            raise CommandError(f"{error.filename} cannot be read: {error.strerror}.") from error
        call_command("migrate", verbosity=0)
        reason, held = hold_restored_work()
        self.stdout.write(f"The level is L1. {reason}")
        self.stdout.write("\n".join(f"{what}: {which}." for what, which in held.items()))
        if Version.objects.filter(definition__memory__enabled=True).exists():
            try:
                ensure_pgvector()
            except Invalid as error:
                self.stderr.write(str(error))
        if unreadable := reseal_secrets(old_key):
            self.stderr.write(
                f"The secrets of these were stored under another SECRET_KEY: {', '.join(unreadable)}. "
                "Enter them again, or run `restore --hold-only --key-file FILE` with that key in FILE."
            )


def _read_key(file: Path) -> str:
    try:
        return decode_text(file.read_bytes()).strip()
    except NotText as error:
        raise CommandError(f"{file}: {error}") from error


def _load(file: Path) -> None:
    vendor, tables = backups.vendor_of(file), connection.introspection.table_names()
    if vendor == "postgresql" and connection.vendor != vendor:
        raise CommandError(f"{file} is PostgreSQL's, so it needs production mode.")
    if User._meta.db_table in tables and User.objects.exists():
        raise CommandError(
            "This database has users, and a restore never overwrites. "
            "Point AGENTOPS_HOME at a new folder, or DATABASE_URL at a new database."
        )
    if Worker._meta.db_table in tables and Worker.objects.alive().exists():
        raise CommandError("A worker is running on this database, and would take the tasks at once. Stop it.")
    if vendor == connection.vendor:
        backups.load(file)
    else:
        sqlite_to_postgres.copy_to_postgres(file)
