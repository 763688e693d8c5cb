"""What the commands that change the configuration share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command

from console.actions.errors import Refused
from console.api.errors import DATABASE_LOST
from console.api.health import has_unapplied_migrations


@contextmanager
def ready_database() -> Iterator[None]:
    """Makes sure of the tables, and turns a refusal or a lost database into a one-line error."""
    try:
        if has_unapplied_migrations():
            if settings.PRODUCTION:
                raise CommandError("The database has unapplied migrations. Run the command `migrate` first.")
            call_command("migrate", verbosity=0)  # As `up` would.
        yield
    except Refused as refusal:
        raise CommandError(f"{refusal}\nNothing was changed.") from refusal
    except DATABASE_LOST as error:
        raise CommandError(f"The database is not available: {error}") from error
