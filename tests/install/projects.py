"""Tiny projects, and an index of tiny packages from which the real uv installs them without a network."""

import json
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tests.harness import ROOT
from tests.harness.processes import clean_env
from tests.install.backend import write_wheel

PACKAGES = {
    "langgraph": {"0.4.8": [], "1.0.0": ["core"], "1.3.0": ["core>=2"], "1.4.0": []},
    "core": {"1.0": [], "2.0": []},
    "search": {"1.0": ["core"], "2.0": ["core>=2"]},
    "linter": {"1.0": []},
}
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = Path(__file__).with_name("backend.py").read_text()
AGENTOPS = [sys.executable, ROOT / "manage.py"]


def write_index(folder):
    for name, versions in PACKAGES.items():
        (folder / name).mkdir(parents=True)
        wheels = [write_wheel(folder / name, name, *each) for each in versions.items()]
        (folder / name / "index.html").write_text("".join(f'<a href="{each}">{each}</a>' for each in wheels))
    return folder


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def langgraph_json(*dependencies, **keys):
    return json.dumps(
        {"graphs": {"agent": "./agent.py:graph"}, "dependencies": dependencies or ["."], **keys}
    )


def pyproject(*dependencies, name="agent", python=">=3.10"):
    return (
        f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = "{python}"\n'
        f"dependencies = {json.dumps(dependencies)}\n"
    )


def evaluate(project, expression):
    code = f"import importlib.metadata, json, sys; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([project / ".venv/bin/python", "-I", "-c", code]))


def installed(project):
    return evaluate(project, "{each.name: each.version for each in importlib.metadata.distributions()}")


class Developer:
    """Someone with a project in a folder whose name needs quoting."""

    def __init__(self, home, **env):
        self.home, self.folder = home, home / "my agent's #1"
        self.env = {"HOME": home, "UV_PYTHON_DOWNLOADS": "never", **env}

    def write(self, files):
        return write(self.folder, {"langgraph.json": langgraph_json(), **files})

    def uv(self, *arguments, cwd=None):
        command = [find_uv_bin(), *arguments, "--python", sys.executable]
        subprocess.run(command, cwd=cwd or self.folder, env=clean_env(**self.env), check=True)

    def lock_oldest(self, cwd=None):
        """So that a locked version differs from the one that a fresh resolution would choose."""
        oldest = ["--upgrade-package=langgraph==1.0.0", "--upgrade-package=core==1.0"]
        self.uv("lock", *oldest, cwd=cwd)

    def run(self, *arguments, **env):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            [*AGENTOPS, "install", *arguments], cwd=self.home, env=clean_env(**self.env | env), **options
        )
        assert "Traceback" not in done.stdout
        return done

    def install(self, *arguments, **env):
        done = self.run(*arguments or [self.folder], **env)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def refused(self):
        done = self.run(self.folder)
        assert done.returncode == 1, done.stdout
        return done.stdout
