"""Makes or updates a project's `.venv`, with uv."""

import fcntl
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from console.projects.langgraph_json import Project
from console.projects.requirements import Requirements, read_requirements
from console.projects.uv import InstallError, read_uv, run_uv
from console.runner.versions import MIN_PYTHON, SUPPORTED

_FIRST, _LAST = SUPPORTED["langgraph"]
SUPPORTED_PYTHON = f">={MIN_PYTHON[0]}.{MIN_PYTHON[1]}"
LANGGRAPH_FROM, LANGGRAPH_BELOW = f"{_FIRST[0]}.{_FIRST[1]}.0", f"{_LAST[0]}.{_LAST[1] + 1}"

Report = Callable[[str], None]


def install(project: Project, report: Report) -> None:
    requirements = read_requirements(project)
    with _one_install_at_a_time(project):
        if os.path.lexists(project.venv):
            _check_existing_venv(project, requirements)
            report(f"Updating {project.venv}")
            langgraph = _install_packages(project, requirements, project.venv, report)
        else:
            report(f"Making {project.venv}")
            with _new_venv(project, _choose_python(requirements, report)) as venv:
                langgraph = _install_packages(project, requirements, venv, report)
    if not SpecifierSet(f">={LANGGRAPH_FROM},<{LANGGRAPH_BELOW}").contains(langgraph, prereleases=True):
        raise InstallError(
            f"{project} has langgraph {langgraph}, so its graphs will not run. "
            f"The console needs langgraph>={LANGGRAPH_FROM},<{LANGGRAPH_BELOW}."
        )
    report(f"Installed {project}, with langgraph {langgraph}.")


@contextmanager
def _one_install_at_a_time(project: Project) -> Iterator[None]:
    folder = os.open(project.folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InstallError(f"Another command is installing {project}.") from error
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        yield
    finally:
        os.close(folder)


@contextmanager
def _new_venv(project: Project, python: str) -> Iterator[Path]:
    """It gets its name last, so that not even a killed install leaves a `.venv` that passes for complete."""
    partial = project.folder / ".venv.partial"
    shutil.rmtree(partial, ignore_errors=True)
    try:
        # pyenv's shims follow the folder's .python-version, and fail if they lack it. Elsewhere uv can go on.
        if python != sys.executable:
            with suppress(InstallError):
                find = ["python", "find", "--no-project", "--system", python]
                python = read_uv(*find, cwd=project.folder, failure="")
        options = ["--no-project", "--relocatable", "--quiet", f"--python={python}"]
        run_uv("venv", *options, partial, cwd=Path("/"), failure=f"{project.venv} was not made")
        yield partial
        partial.rename(project.venv)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _choose_python(requirements: Requirements, report: Report) -> str:
    """Return a request for uv, which finds such a Python or downloads one."""
    allowed = requirements.requires_python & SUPPORTED_PYTHON

    def allows(minor: str) -> bool:
        return any(f"{minor}.{patch}" in allowed for patch in range(50))

    if not any(allows(f"3.{minor}") for minor in range(50)):
        raise InstallError(
            f"The project requires Python {requirements.requires_python}, and the console {SUPPORTED_PYTHON}."
        )
    if preferred := requirements.preferred_python:
        if allows(preferred):
            allowed &= f"=={preferred}.*"
        else:
            report(f"Not using the project's Python {preferred}: it must be {allowed}.")
    return sys.executable if platform.python_version() in allowed else str(allowed)


def _check_existing_venv(project: Project, requirements: Requirements) -> None:
    """uv would replace an environment that does not fit, and with it whatever its owner put there."""
    venv, remedy = project.venv, "Delete it, and install again."
    if venv.resolve() == Path(sys.prefix).resolve():
        raise InstallError(f"{venv} is the console's own environment. Give the project a folder of its own.")
    if not ((venv / "pyvenv.cfg").is_file() and _python(venv).exists()):
        raise InstallError(f"{venv} is not a working virtual environment. {remedy}")
    find = ["python", "find", "--no-project", "--show-version", str(_python(venv))]
    version = read_uv(*find, cwd=project.folder, failure=f"{venv} does not work. {remedy} uv says")
    allowed = requirements.requires_python & SUPPORTED_PYTHON
    if not allowed.contains(version, prereleases=True):
        raise InstallError(f"{venv} has Python {version}, but it must be {allowed}. {remedy}")


def _install_packages(project: Project, requirements: Requirements, venv: Path, report: Report) -> str:
    """Return the version of langgraph."""
    if lock := requirements.uv_lock:
        report(f"Installing from {lock}")
        # --inexact keeps what the project's developer has added.
        sync = ["sync", "--frozen", "--inexact", "--no-default-groups", f"--python={_python(venv)}"]
        for part in requirements.locked_parts:
            run_uv(*sync, *part, cwd=lock.parent, venv=venv, failure=f"{lock} was not installed")
        if _is_out_of_date(lock, venv):
            report(f"{lock} is out of date, and was installed as it is. `uv lock` updates it.")

    if requirements.options or requirements.packages:
        arguments = [*_index_options(requirements), *requirements.options, "--", *requirements.packages]
        pins = _locked_pins(requirements, _installed_versions(venv))
        _pip_install(project, venv, arguments, pins, failure=f"The packages of {project} were not installed")

    installed = _installed_versions(venv)
    if "langgraph" not in installed:
        report("The project does not list langgraph, so it is added.")
        pins = _locked_pins(requirements, installed) | {name: f"=={v}" for name, v in installed.items()}
        arguments = [*_index_options(requirements), f"langgraph>={LANGGRAPH_FROM}"]
        _pip_install(project, venv, arguments, pins, failure="No langgraph fits the project's packages")
        installed = _installed_versions(venv)
    return installed["langgraph"]


def _is_out_of_date(lock: Path, venv: Path) -> bool:
    try:
        read_uv("lock", "--check", f"--python={_python(venv)}", cwd=lock.parent, failure="")
    except InstallError as error:
        return "needs to be updated" in str(error)  # It fails without a network too.
    return False


def _index_options(requirements: Requirements) -> list[str]:
    """As in Poetry, PyPI may give a version that the project's own index lacks."""
    return [*requirements.indexes, "--index-strategy=unsafe-first-match"] if requirements.indexes else []


def _locked_pins(requirements: Requirements, installed: dict[str, str]) -> dict[str, str]:
    """What is installed beside a lock must not move the locked versions."""
    pins = {}
    for name, versions in requirements.locked_versions.items():
        if installed.get(name) in versions:
            pins[name] = f"=={installed[name]}"
        elif len(versions) == 1:
            pins[name] = f"=={min(versions)}"
        else:
            pins[name] = f">={min(versions, key=Version)},<={max(versions, key=Version)}"
    return pins


def _pip_install(
    project: Project, venv: Path, arguments: Sequence[str], pins: dict[str, str], *, failure: str
) -> None:
    # Or else `langgraph>=1` would choose a release that is newer than the console.
    pins = {"langgraph": f"<{LANGGRAPH_BELOW}"} | pins
    with tempfile.NamedTemporaryFile("w", prefix="constraints-", suffix=".txt") as constraints:
        constraints.writelines(f"{name}{versions}\n" for name, versions in pins.items())
        constraints.flush()
        # As a URL, since uv splits this option's value at spaces.
        options = [f"--python={_python(venv)}", f"--constraints={Path(constraints.name).as_uri()}"]
        run_uv("pip", "install", *options, *arguments, cwd=project.folder, failure=failure)


def _installed_versions(venv: Path) -> dict[str, str]:
    options = ["--format=json", f"--python={_python(venv)}"]
    listed = read_uv("pip", "list", *options, cwd=venv, failure=f"{venv} cannot be read")
    return {canonicalize_name(each["name"]): each["version"] for each in json.loads(listed)}


def _python(venv: Path) -> Path:
    return venv / "bin" / "python"
