"""Schedules in the file that `apply` reads."""

from typing import TYPE_CHECKING

from django.contrib.auth.models import User

from console.actions.errors import Invalid
from console.actions.submissions import find_agent
from console.models import Schedule
from console.policy.config_file import ConfigFile

if TYPE_CHECKING:
    from console.actions.apply import Applied


def apply_schedules(config: ConfigFile, applied: "Applied") -> None:
    for name, wanted in config.schedules.items():
        path, given = f"schedules.{name}", wanted.given()
        schedule = Schedule.objects.filter(name=name).first() or Schedule(name=name)
        if wanted.agent:
            try:
                given["agent"] = find_agent(wanted.agent)
            except Invalid as error:
                raise Invalid(f"{path}.agent: {error}") from error
        if wanted.user:
            given["user"] = User.objects.filter(username=wanted.user).first()
            if given["user"] is None:
                raise Invalid(f"{path}.user: There is no such user. The command `token` adds one.")
        applied.set_or_remove(path, schedule, wanted, given)
