from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, call_command

from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import Refused
from console.queries.migrations import has_unapplied_migrations


class ConsoleCommand(BaseCommand):
    """Reports errors that a user can fix as a message, not a traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except ImproperlyConfigured as error:
            raise CommandError(error) from error
        except Refused as refusal:
            raise CommandError(f"{refusal}\nNothing was changed.") from refusal
        except DATABASE_CONNECTION_ERRORS as error:
            raise CommandError(f"The database is not available: {error}") from error


def require_migrated() -> None:
    if has_unapplied_migrations():
        if settings.PRODUCTION:
            raise CommandError("The database has unapplied migrations. Run the command `migrate` first.")
        call_command("migrate", verbosity=0)  # As `up` would.
