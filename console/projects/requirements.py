"""Finds what a project asks to have installed: its lock, its packages and its Python."""

import json
import os
import re
import sys
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from console.projects.langgraph_json import Project
from console.projects.uv import InstallError, read_uv

# Poetry's tables have a syntax of their own, so its library translates them, in a temporary environment.
_READ_POETRY = """
import json, pathlib, sys
from poetry.core.factory import Factory
try:
    package = Factory().create_poetry(pathlib.Path.cwd()).package
except Exception as error:
    sys.exit(str(error))
python = str(package.python_constraint.flatten()[-1])
print(json.dumps({
    "python": "" if python == "*" else f"=={python}.*" if python[0].isdigit() else python,
    "packages": [each.to_pep_508() for each in package.requires if not each.is_optional()],
}))
"""


@dataclass
class Requirements:
    uv_lock: Path | None = None
    # For each part of the project that the uv.lock covers, the options of `uv sync` that select it.
    locked_parts: list[list[str]] = field(default_factory=list)
    # What the uv.lock does not cover, as options and arguments of `uv pip install`.
    options: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    # A lock may hold several versions of a package, for different Pythons or platforms.
    locked_versions: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    preferred_python: str = ""  # Such as "3.12".

    @property
    def empty(self) -> bool:
        return not (self.uv_lock or self.options or self.packages)


def read_requirements(project: Project) -> Requirements:
    found, folders = Requirements(), [project.folder]
    for name in project.dependencies:
        path = project.folder / name
        if not (name.startswith((".", "/")) or path.is_dir()):
            found.packages.append(name)
        elif path.is_dir():
            folders.append(path.resolve())
        elif path.is_file():  # A wheel or an archive.
            found.packages.append(str(path))
        else:
            raise InstallError(f"{project.path} lists {name} in `dependencies`, but there is no such folder.")
    folders = list(dict.fromkeys(folders))
    _add_source(found, project)
    for folder in folders:
        _add_folder(found, project, folder)
    if found.uv_lock:
        folders.append(found.uv_lock.parent)
    wishes = [project.python_version, *(_python_version_file(folder) for folder in folders)]
    # A .python-version may instead name one of pyenv's environments.
    versions = (re.match(r"(?:c?python[-@]?)?(\d\.\d+)", wish) for wish in wishes)
    found.preferred_python = next((version[1] for version in versions if version), "")
    return found


def _add_source(found: Requirements, project: Project) -> None:
    """`"source": {"kind": "uv", "root": "..", "package": "agent"}` is LangGraph's way to name a uv.lock."""
    if (source := project.source).get("kind") != "uv":
        return
    root = (project.folder / str(source.get("root", "."))).resolve()
    if not (root / "uv.lock").is_file():
        raise InstallError(f"{project.path} names {root} as its `source`, but there is no uv.lock there.")
    if package := source.get("package"):
        _add_locked_part(found, root / "uv.lock", [f"--project={root}", f"--package={package}"])
    else:
        _add_locked_part(found, root / "uv.lock", [f"--project={project.folder}"])


def _add_folder(found: Requirements, project: Project, folder: Path) -> None:
    path = folder / "pyproject.toml"
    pyproject = _read_toml(path) if path.is_file() else {}
    standard, tools = _table(pyproject, "project"), _table(pyproject, "tool")
    _require_python(found, standard.get("requires-python", ""), path)
    if standard or "workspace" in _table(tools, "uv"):
        root = read_uv("workspace", "dir", cwd=folder, failure=f"{path} cannot be used")
        lock = Path(root) / "uv.lock"
        if lock.is_file() and found.uv_lock in (None, lock):
            return _add_locked_part(found, lock, [f"--project={folder}"])

    if (folder / "poetry.lock").is_file():
        _add_locked_versions(found, _read_toml(folder / "poetry.lock"))
    if poetry := _table(tools, "poetry"):
        listed = _add_poetry(found, folder, poetry)
        is_package = _is_poetry_package(folder, poetry, standard.get("name") or poetry.get("name"))
    else:
        listed = bool(standard.get("dependencies")) or "dependencies" in standard.get("dynamic", ())
        if listed:
            found.options += ["--requirements", str(path)]
        # As for `uv sync`, a pyproject.toml without a build system describes an application.
        has_metadata = bool(standard) or (folder / "setup.cfg").is_file()
        is_package = _table(tools, "uv").get("package", has_metadata and "build-system" in pyproject)
        is_package = is_package or (folder / "setup.py").is_file()
    if not listed and (folder / "requirements.txt").is_file():
        found.options += ["--requirements", str(folder / "requirements.txt")]
    if is_package:
        # Relative, since uv reads it as a requirement, in which a parent's `#` or `[` would have a meaning.
        found.options += ["--editable", f"./{os.path.relpath(folder, project.folder)}"]


def _add_locked_part(found: Requirements, lock: Path, options: list[str]) -> None:
    if found.uv_lock is None:
        found.uv_lock = lock
        content = _read_toml(lock)
        _require_python(found, content.get("requires-python", ""), lock)
        _add_locked_versions(found, content)
    if options not in found.locked_parts:
        found.locked_parts.append(options)


def _add_poetry(found: Requirements, folder: Path, poetry: dict[str, Any]) -> bool:
    """Return whether it lists any package."""
    path = folder / "pyproject.toml"
    isolated = ["--no-project", "--isolated", "--no-env-file", "--quiet", "--python", sys.executable]
    script = ["--with", "poetry-core>=2,<3", "python", "-I", "-c", _READ_POETRY]
    read = json.loads(read_uv("run", *isolated, *script, cwd=folder, failure=f"{path} cannot be used"))
    _require_python(found, read["python"], path)
    found.packages += read["packages"]
    # Without them, a private package's name would be looked up on PyPI.
    if sources := [each for each in poetry.get("source", ()) if "url" in each]:
        found.indexes += [f"--index={each['name']}={each['url']}" for each in sources]
    return bool(read["packages"])


def _is_poetry_package(folder: Path, poetry: dict[str, Any], name: object) -> bool:
    """`poetry init` gives an application a name too, though no module has it and it cannot be built."""
    module = re.sub(r"[-_.]+", "_", str(name)).lower()
    places = (base / each for base in (folder, folder / "src") for each in (module, f"{module}.py"))
    return poetry.get("package-mode", True) and ("packages" in poetry or any(map(Path.exists, places)))


def _add_locked_versions(found: Requirements, lock: dict[str, Any]) -> None:
    for package in lock.get("package", ()):
        source = _table(package, "source")
        is_local = source.keys() & {"editable", "virtual", "directory"} or source.get("type") == "directory"
        if "name" in package and "version" in package and not is_local:
            found.locked_versions[canonicalize_name(package["name"])].add(package["version"])


def _require_python(found: Requirements, versions: object, path: Path) -> None:
    try:
        found.requires_python &= SpecifierSet(str(versions))
    except InvalidSpecifier as error:
        raise InstallError(
            f"{path} cannot be used: {versions!r} is not a range of Python versions."
        ) from error


def _python_version_file(folder: Path) -> str:
    path = folder / ".python-version"
    lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
    return next((line for line in map(str.strip, lines) if line and not line.startswith("#")), "")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InstallError(f"{path} is not valid TOML: {error}.") from error


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    return table if isinstance(table := parent.get(name), dict) else {}
