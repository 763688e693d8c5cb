"""Web access and databases."""

from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ValidationError

from console.actions import vault
from console.actions.apply.applied import Applied, stored_or_new
from console.actions.errors import Invalid
from console.actions.tool_settings import postgres_options
from console.models import Database, WebAccess
from console.policy.config_file import ConfigFile


def apply_tool_settings(config: ConfigFile, applied: Applied) -> None:
    if given := config.web.given():
        # Compared as they are stored, so that applying a file again changes nothing.
        wanted = WebAccess(**given)
        with suppress(ValidationError):
            wanted.clean()
        applied.set("web", WebAccess.current(), {key: getattr(wanted, key) for key in given})

    for name, its in config.databases.items():
        path, given = f"databases.{name}", its.given(without={"url", "file"})
        database = stored_or_new(Database, name=name)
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
