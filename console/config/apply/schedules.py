"""Applies a file's schedules."""

from console.actions.tasks.submissions import find_agent
from console.config.apply.applied import ApplyResult, errors_at, find_user, get_or_build
from console.config.schema.config_file import ConfigFile
from console.models import Schedule


def apply_schedules(config: ConfigFile, result: ApplyResult) -> None:
    for name, wanted in config.schedules.items():
        path, given = f"schedules.{name}", wanted.given()
        schedule = get_or_build(Schedule, name=name)
        if wanted.agent:
            with errors_at(f"{path}.agent"):
                given["agent"] = find_agent(wanted.agent)
        if wanted.user:
            given["user"] = find_user(f"{path}.user", wanted.user)
        result.set_or_remove(path, schedule, wanted, given)
