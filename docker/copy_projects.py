"""Copies GRAPHS_DIR into the image, without its secrets or the host's environments.

usage: copy_projects.py SOURCE TARGET MOUNT

AGENTOPS_GRAPHS names the projects, by their paths under TARGET. MOUNT is where a container will find SOURCE.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from console.projects.langgraph_json import Project

LEFT_OUT = (".env*", "*.env", ".venv*", ".agentops", ".langgraph_api", "__pycache__")


def copy_projects(source: Path, target: Path, mount: Path, locations: list[Path]) -> None:
    if outside := [str(each) for each in locations if not each.is_relative_to(target)]:
        sys.exit(f"A project's path must begin with {target}, which stands for GRAPHS_DIR: {outside[0]}")
    projects = [Project(source / each.relative_to(target)) for each in locations]
    # Those that are not run count too, since their secrets are no less secret.
    env_files = {project.path: project.env_file for project in [*projects, *other_projects(source)]}
    secret = {file.resolve() for file in env_files.values() if file}

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if any(fnmatch(name, pattern) for pattern in LEFT_OUT)
            or Path(folder, name).resolve() in secret
            or Path(folder, name, "pyvenv.cfg").exists()
        ]

    shutil.copytree(source, target, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    for project in projects:
        if project.env_file and (file := project.env_file.resolve()).is_relative_to(source):
            # Not a link: one that a runner may not follow would crash a graph that looks for its .env.
            content = json.loads(project.path.read_bytes()) | {"env": str(mount / file.relative_to(source))}
            (target / project.path.relative_to(source)).write_text(json.dumps(content, indent=2))


def other_projects(source: Path) -> Iterator[Project]:
    for path in source.rglob("langgraph*.json"):
        with suppress(ImproperlyConfigured):
            yield Project(path)


if __name__ == "__main__":
    source, target, mount = (Path(each).resolve() for each in sys.argv[1:])
    try:
        copy_projects(
            source, target, mount, [Path(each) for each in os.environ["AGENTOPS_GRAPHS"].split(":") if each]
        )
    except ImproperlyConfigured as error:
        sys.exit(f"In GRAPHS_DIR: {error}")
