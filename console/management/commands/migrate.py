import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.checks import Tags
from django.core.files import locks
from django.core.management.commands import migrate
from django.db import connection

from console.db.locks import MIGRATION
from console.management.base import ConsoleCommand
from console.queries.migrations import has_unapplied_migrations
from console.worker.storage.opaque import OpaqueSerializer
from console.worker.storage.savers import stock_saver


class Command(ConsoleCommand, migrate.Command):
    help = "Create or update all tables, LangGraph's included. Safe to run from several processes at once."

    def get_check_kwargs(self, options: Any) -> Any:
        """The other checks load every page. They run before a change, so that a mistake stops an upgrade."""
        kwargs = super().get_check_kwargs(options)
        if options["app_label"] or options["run_syncdb"] or has_unapplied_migrations():
            return kwargs
        return kwargs | {"tags": [Tags.models, Tags.database]}

    def handle(self, *args: Any, **options: Any) -> None:
        with _migration_lock():
            migrate.Command.handle(self, *args, **options)
            if not (options["plan"] or options["check_unapplied"]):
                # Outside any transaction: it builds indexes concurrently.
                stock_saver(OpaqueSerializer()).setup()


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor != "postgresql":
        with (settings.HOME / "migrate.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        # Polled, because a statement that waited for the lock would deadlock with CREATE INDEX CONCURRENTLY.
        while not cursor.execute("SELECT pg_try_advisory_lock(%s)", [MIGRATION]).fetchone()[0]:
            time.sleep(0.2)
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION])
