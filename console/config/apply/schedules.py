"""Applies a file's schedules."""

from console.actions.tasks.settings import columns_after_edit
from console.config.apply.applied import ApplyResult, errors_at, find_user, get_or_build
from console.config.schema.config_file import ConfigFile
from console.models import Schedule
from console.policy.task_settings import PARTS
from console.queries.agents import find_agent


def apply_schedules(config: ConfigFile, result: ApplyResult) -> None:
    for name, wanted in config.schedules.items():
        path, given = f"schedules.{name}", wanted.given()
        schedule = get_or_build(Schedule, name=name)
        if wanted.agent:
            with errors_at(f"{path}.agent"):
                given["agent"] = find_agent(wanted.agent)
        if wanted.user:
            given["user"] = find_user(f"{path}.user", wanted.user)
        if edited := {part: given[part] for part in PARTS if part in given}:
            with errors_at(path):
                given |= columns_after_edit(schedule, edited)
        result.set_or_remove(path, schedule, wanted, given)
