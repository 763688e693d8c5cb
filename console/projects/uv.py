"""Runs uv for a project, apart from the console's environment and secrets."""

import subprocess
from pathlib import Path

from uv import find_uv_bin

from console.projects.environment import shell_variables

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
    # A package's build script is anybody's code, and inherits these.
    inherited = shell_variables(_REDIRECTING_NAMES)
    env = {name: value for name, value in inherited.items() if not name.startswith("OPENAI_")}
    if venv:
        env["UV_PROJECT_ENVIRONMENT"] = str(venv)
    command = [find_uv_bin(), *(["--color", "never"] if capture else []), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=capture, text=True, errors="replace")
