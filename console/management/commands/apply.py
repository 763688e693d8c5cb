import json
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from console.config.apply import apply_config
from console.config.schema import config_file
from console.formats.yaml_tree import BadFile
from console.management.base import ConsoleCommand, require_migrated
from console.policy import limits
from console.projects.langgraph_json import configured_projects
from console.queries.access import COMMAND_LINE
from console.worker.registration import inspect_projects, register_inspected


class Command(ConsoleCommand):
    help = "Make the configuration match a YAML file, all or nothing (docs/reference/apply.md)."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file")

    def handle(self, *args: Any, **options: Any) -> None:
        config = _read_config(options["file"])
        folder = Path(options["file"]).resolve().parent
        require_migrated()
        named = [name for name, agent in config.agents.items() if "prompt" not in agent.given()]
        # Only these sections are checked against a graph's tools, nodes and input.
        inspected = inspect_projects(configured_projects(), only_new=not (config.agents or config.schedules))
        with transaction.atomic():
            register_inspected(inspected, named=named)
            applied = apply_config(config, actor=COMMAND_LINE, folder=folder)
        for change in applied.changes:
            self.stdout.write(
                f"{change.path}: {_format_value(change.before)} -> {_format_value(change.after)}"
            )
        for note in applied.notes:
            self.stdout.write(f"Note: {note}")
        if not (applied.changes or applied.notes):
            self.stdout.write("Nothing to change.")


def _read_config(path: str) -> config_file.ConfigFile:
    try:
        with open(path, "rb") as file:
            return config_file.parse(file.read(limits.YAML_BYTES + 1))
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {error.strerror}.") from error
    except BadFile as error:
        faults = "\n".join(f"{path}: {fault}" for fault in str(error).splitlines())
        raise CommandError(f"{faults}\nNothing was changed.") from error


def _format_value(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return "unset" if value in (None, "") else json.dumps(value, ensure_ascii=False, default=str)
