"""The addresses of the databases that the built-in tools may reach."""

from contextlib import suppress
from typing import Any

import psycopg
from django.utils.translation import gettext as _
from psycopg.conninfo import conninfo_to_dict

from console.errors import Invalid

# libpq's other options can name files, and without a password it would send the machine's own.
_OPTIONS_ALLOWED_IN_FORMS = {"host", "port", "dbname", "user", "password", "sslmode", "channel_binding"}


def postgres_options(url: str) -> dict[str, Any]:
    """Parse the URL. Unlike libpq's errors, ours never repeat the address."""
    if url.startswith(("postgresql://", "postgres://")):
        with suppress(psycopg.ProgrammingError, UnicodeError):
            return conninfo_to_dict(url)
    raise Invalid(_("Give an address such as postgresql://user:password@host/database."))


def validate_form_address(url: str) -> None:
    if url.startswith(("sqlite", "file:", "/")):
        raise Invalid(_("Only the command “apply” can name a file."))
    options = postgres_options(url)
    if other := sorted(options.keys() - _OPTIONS_ALLOWED_IN_FORMS):
        raise Invalid(_("Only the command “apply” can set the option “%(other)s”.") % {"other": other[0]})
    hosts = options.get("host", "").split(",")
    if not options.get("password") or not all(host and host[0] not in "/@" for host in hosts):
        raise Invalid(_("The address needs a host's name and a password."))
