"""Installs of the project in a new virtual environment, outside the checkout."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.harness import ROOT, program
from tests.harness.processes import clean_env
from tests.install.projects import Developer, write_index


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="package")
def install(tmp_path_factory):
    """Replaces the project in one environment, so that its dependencies are fetched and compiled once."""
    folder = tmp_path_factory.mktemp("install")
    uv, venv = find_uv_bin(), folder / "venv"
    run(uv, "venv", "--python", sys.executable, venv, cwd=folder)
    (folder / "pins.txt").write_text((ROOT / "requirements.txt").read_text())

    def install(source):
        run(uv, "pip", "uninstall", "--python", venv, "agentops-console", cwd=folder)
        run(uv, "pip", "install", "--python", venv, "--constraint", "pins.txt", source, cwd=folder)
        return venv / "bin"

    return install


@pytest.fixture
def from_wheel(install, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder, ROOT, cwd=folder)
    [wheel] = folder.glob("agentops_console-*.whl")
    return install(wheel)


@pytest.fixture
def from_git(install, tmp_path_factory):
    git, folder = program("git", install="git"), tmp_path_factory.mktemp("git")
    # A repository of its own, so that changes that are not yet committed are tested too.
    repository = folder / "agentops-console.git"
    run(git, "init", "--bare", repository, cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    snapshot = [git, *author, "--git-dir", repository, "--work-tree", ROOT]
    run(*snapshot, "add", ".", cwd=ROOT)
    run(*snapshot, "commit", "--no-verify", "--message", "Snapshot", cwd=ROOT)
    return install(f"git+{repository.as_uri()}")


@pytest.fixture(scope="package")
def index(tmp_path_factory):
    return write_index(tmp_path_factory.mktemp("index"))


@pytest.fixture
def developer(tmp_path, index):
    return Developer(tmp_path, UV_DEFAULT_INDEX=index.as_uri(), UV_CACHE_DIR=index.parent / "uv-cache")
