"""Schedules in the file that `apply` reads."""

from console.actions.apply.applied import Applied, at, find_user, stored_or_new
from console.actions.submissions import find_agent
from console.models import Schedule
from console.policy.config_file import ConfigFile


def apply_schedules(config: ConfigFile, applied: Applied) -> None:
    for name, wanted in config.schedules.items():
        path, given = f"schedules.{name}", wanted.given()
        schedule = stored_or_new(Schedule, name=name)
        if wanted.agent:
            with at(f"{path}.agent"):
                given["agent"] = find_agent(wanted.agent)
        if wanted.user:
            given["user"] = find_user(f"{path}.user", wanted.user)
        applied.set_or_remove(path, schedule, wanted, given)
