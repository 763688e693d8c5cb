from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection

from console.management import backups
from console.management.base import ConsoleCommand
from console.models import Task


class Command(ConsoleCommand):
    help = "Write the whole database to a new file. The console may be running (docs/how-to/back-up-and-restore.md)."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        if Task._meta.db_table not in connection.introspection.table_names():
            raise CommandError("This database is empty. Set AGENTOPS_HOME or DATABASE_URL as for the server.")
        try:
            if file.exists():
                raise CommandError(f"{file} exists. Choose a new name.")
            backups.write(file)
        except OSError as error:
            raise CommandError(f"{file} cannot be written: {error.strerror}.") from error
        stored = settings.HOME / "secret_key"
        key = (
            stored if stored.exists() and stored.read_text().strip() == settings.SECRET_KEY else "SECRET_KEY"
        )
        self.stdout.write(
            f"Wrote {file}. Stored keys in it can be read only with {key}: keep a copy of that too."
        )
