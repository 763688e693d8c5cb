"""Setting what the built-in tools may reach."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from psycopg.conninfo import conninfo_to_dict

from console.actions import vault
from console.actions.errors import Invalid
from console.models import Database, WebAccess
from console.policy.config_file import ConfigFile

if TYPE_CHECKING:
    from console.actions.apply import Applied

# libpq's other options can name files, and without a password it would send the machine's own.
_FROM_BROWSER = {"host", "port", "dbname", "user", "password", "sslmode", "channel_binding"}


def postgres_options(url: str) -> dict[str, Any]:
    """No refusal repeats the address, as libpq's own would."""
    if url.startswith(("postgresql://", "postgres://")):
        with suppress(psycopg.ProgrammingError, UnicodeError):
            return conninfo_to_dict(url)
    raise Invalid(_("Give an address such as postgresql://user:password@host/database."))


def check_typed_address(url: str) -> None:
    if url.startswith(("sqlite", "file:", "/")):
        raise Invalid(_("Only the command “apply” can name a file."))
    options = postgres_options(url)
    if other := sorted(options.keys() - _FROM_BROWSER):
        raise Invalid(_("Only the command “apply” can set the option “%(other)s”.") % {"other": other[0]})
    hosts = options.get("host", "").split(",")
    if not options.get("password") or not all(host and host[0] not in "/@" for host in hosts):
        raise Invalid(_("The address needs a host's name and a password."))


def apply_tool_settings(config: ConfigFile, applied: "Applied") -> None:
    if given := config.web.given():
        # Compared as they are stored, so that applying a file again changes nothing.
        wanted = WebAccess(**given)
        with suppress(ValidationError):
            wanted.clean()
        applied.set("web", WebAccess.current(), {key: getattr(wanted, key) for key in given})

    for name, its in config.databases.items():
        path, given = f"databases.{name}", its.given(without={"url", "file"})
        database = Database.objects.filter(name=name).first() or Database(name=name)
        if (its.url and its.file) or not (its.url or its.file or its.remove or database.pk):
            raise Invalid(f"{path}: Give either url, for PostgreSQL, or file, for SQLite.")
        if its.url:
            applied.check_variable(f"{path}.url", its.url, postgres_options)
            given |= {"url": vault.refer_to(its.url), "file": ""}
        elif its.file:
            given |= {"url": "", "file": str(file := Path(its.file).expanduser().absolute())}
            if not file.is_file():
                applied.notes.append(f"{path}.file: {file} is not a file here. Workers need it.")
        applied.set_or_remove(path, database, its, given)
