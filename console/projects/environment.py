"""The variables that a project's runner gets: those of the shell that are not the console's, and its own."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values
from dotenv.variables import parse_variables

from console.projects.langgraph_json import Project
from console.protocol.secrets import register_named_secrets

_CONSOLES_SECRETS = ("DATABASE_URL", "REDIS_URL", "SECRET_KEY", "PGPASSWORD")
_CONSOLES_SETTINGS = re.compile(
    r"(AGENTOPS|OTEL|POSTGRES|REDIS)_.*|PG[A-Z]+|DATABASE_URL|SECRET_KEY|DJANGO_SETTINGS_MODULE|FORWARDED_ALLOW_IPS"
)
# Those of the unrelated `agentops` SDK, which are a project's.
_SDK_SETTINGS = re.compile(r"AGENTOPS_(API_KEY|(API|EXPORTER)_ENDPOINT|APP_URL)")
_ACCOUNTS = ("HOME", "USER", "LOGNAME")


@dataclass(frozen=True)
class Environment:
    inherited: dict[str, str] = field(repr=False)
    # Sent over the socket, since other processes can read what a process was started with.
    own: dict[str, str] = field(repr=False)

    @property
    def all(self) -> dict[str, str]:
        return self.own | self.inherited


def shell_variables(withheld: Collection[str]) -> dict[str, str]:
    """Return this process's variables without the console's settings, under their own names or any other."""
    secrets = {os.environ.get(name) for name in _CONSOLES_SECRETS} - {None, ""}
    return {
        name: value
        for name, value in os.environ.items()
        if (not _CONSOLES_SETTINGS.fullmatch(name) or _SDK_SETTINGS.fullmatch(name))
        and name not in withheld
        and not (value in secrets and len(value) >= 12)
    }


def runner_environment(project: Project, withheld: Collection[str], *, stand_in: bool) -> Environment:
    """With `stand_in`, the OPENAI_* variables point to the demo's model, and yield to the project's."""
    inherited = shell_variables([*withheld, *(_ACCOUNTS if settings.RUNNER_PREFIX else ())])
    if project.venv.exists():
        path = os.pathsep.join([str(project.python.parent), inherited.get("PATH", os.defpath)])
        inherited |= {"VIRTUAL_ENV": str(project.venv), "PATH": path}
    own = _own_variables(project, inherited)
    if stand_in and any(value for name, value in own.items() if name.startswith("OPENAI_")):
        inherited = {name: value for name, value in inherited.items() if not name.startswith("OPENAI_")}
    # The runner masks these too, but not in the output of its programs, which goes straight to the worker.
    register_named_secrets(inherited)
    register_named_secrets(own)
    return Environment(inherited, own)


def _own_variables(project: Project, inherited: dict[str, str]) -> dict[str, str]:
    if project.env_file is None:
        given = project.env_values.items()
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given}
    try:
        written = dotenv_values(project.env_file, encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not saved as UTF-8"
        raise ImproperlyConfigured(f"{project.env_file} cannot be read: {cause}.") from error
    own: dict[str, str] = {}
    for name, value in written.items():
        if value is not None:  # The library would fill in `${DATABASE_URL}` from the console's environment.
            own[name] = "".join(part.resolve(inherited | own) for part in parse_variables(value))
    return own
