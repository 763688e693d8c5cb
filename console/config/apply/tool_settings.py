"""Applies a file's web access settings and databases."""

from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ValidationError

from console import vault
from console.config.apply.applied import ApplyResult, get_or_build
from console.config.schema.config_file import ConfigFile
from console.errors import Invalid
from console.models import Database, WebAccess
from console.tools.database_urls import postgres_options


def apply_tool_settings(config: ConfigFile, result: ApplyResult) -> None:
    if given := config.web.given():
        # Normalise the values before comparing, so that applying a file again changes nothing.
        wanted = WebAccess(**given)
        with suppress(ValidationError):
            wanted.clean()
        result.set("web", WebAccess.current(), {key: getattr(wanted, key) for key in given})

    for name, db_config in config.databases.items():
        path, given = f"databases.{name}", db_config.given(without={"url", "file"})
        database = get_or_build(Database, name=name)
        if (db_config.url and db_config.file) or not (
            db_config.url or db_config.file or db_config.remove or database.pk
        ):
            raise Invalid(f"{path}: Give either url, for PostgreSQL, or file, for SQLite.")
        if db_config.url:
            result.check_variable(f"{path}.url", db_config.url, postgres_options)
            given |= {"url": vault.env_reference(db_config.url), "file": ""}
        elif db_config.file:
            given |= {"url": "", "file": str(file := Path(db_config.file).expanduser().absolute())}
            if not file.is_file():
                result.notes.append(f"{path}.file: {file} is not a file here. Workers need it.")
        result.set_or_remove(path, database, db_config, given)
