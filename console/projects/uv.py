"""Runs uv for a project, apart from the console's environment and secrets."""

import os
import subprocess
from pathlib import Path

from uv import find_uv_bin

# A package's build script is anybody's code, and inherits uv's variables.
_SECRET_NAMES = {"DATABASE_URL", "REDIS_URL", "SECRET_KEY", "POSTGRES_PASSWORD"}
_SECRET_PREFIXES = ("AGENTOPS_", "DJANGO_", "OPENAI_", "OTEL_", "PG")
# These would choose another environment, project or Python, or contradict our options.
_REDIRECTING_NAMES = {
    "CONDA_PREFIX",
    "PYTHONHOME",
    "PYTHONPATH",
    "UV_FROZEN",
    "UV_LOCKED",
    "UV_NO_PROJECT",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
}


class InstallError(Exception):
    """Its message is for the user."""


def run_uv(*arguments: str | Path, cwd: Path, failure: str, venv: Path | None = None) -> None:
    """Run uv with its progress and errors on the terminal. If it fails, `failure` says what was not done."""
    if _run(arguments, cwd, venv).returncode:
        raise InstallError(f"{failure}. uv gives the reason above.")


def read_uv(*arguments: str | Path, cwd: Path, failure: str) -> str:
    """Return what uv prints."""
    done = _run(arguments, cwd, capture=True)
    if done.returncode:
        raise InstallError(f"{failure}:\n{done.stderr.strip()}")
    return done.stdout.strip()


def _run(
    arguments: tuple[str | Path, ...], cwd: Path, venv: Path | None = None, *, capture: bool = False
) -> subprocess.CompletedProcess[str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _SECRET_NAMES | _REDIRECTING_NAMES and not name.startswith(_SECRET_PREFIXES)
    }
    if venv:
        env["UV_PROJECT_ENVIRONMENT"] = str(venv)
    command = [find_uv_bin(), *(["--color", "never"] if capture else []), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=capture, text=True, errors="replace")
