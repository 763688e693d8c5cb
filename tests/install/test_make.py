import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.harness import ROOT, program
from tests.harness.processes import clean_env
from tests.install.projects import AGENTOPS, installed, write

pytestmark = pytest.mark.slow


def test_make_install_gives_the_command_that_the_docs_use(tmp_path):
    for name in ("Makefile", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("agentops", "console"):
        (tmp_path / name).symlink_to(ROOT / name)
    # The dependencies are borrowed from this environment, which saves a minute.
    (tmp_path / "requirements.txt").touch()
    make = [program("make", install="make"), "install", f"PYTHON={sys.executable}"]
    subprocess.run(make, cwd=tmp_path, env=clean_env(PYTHONPATH=None), check=True)

    env = clean_env(PYTHONPATH=sysconfig.get_path("purelib"))
    done = subprocess.run([".venv/bin/agentops", "help", "up"], cwd=tmp_path, env=env, capture_output=True)
    assert b"--demo" in done.stdout, done.stderr


@pytest.fixture
def make_run(developer, tmp_path):
    """Runs `make run` in an installed clone whose `up` only says how it was called."""
    up = 'echo "$* with [$AGENTOPS_GRAPHS]"'
    script = f'#!/bin/sh\n[ $1 = up ] && {up} || exec {shlex.join(map(str, AGENTOPS))} "$@"\n'
    clone = write(tmp_path / "clone", {".venv/bin/agentops": script})
    (clone / ".venv/bin/agentops").chmod(0o755)
    make = [
        program("make", install="make"),
        "--silent",
        "-f",
        ROOT / "Makefile",
        "-o",
        ".venv/installed",
        "run",
    ]
    options = {"cwd": clone, "env": clean_env(**developer.env, PROJECT=None, PORT=None), "text": True}
    return lambda *variables: subprocess.run([*make, *variables], capture_output=True, **options)


def test_make_run_is_the_demo(make_run):
    assert make_run().stdout == "up --demo --port 8000 with []\n"


@pytest.mark.parametrize("path", ["~/{name}", "../{name}/langgraph.json"])
def test_make_run_installs_a_project_once_and_runs_it(make_run, developer, path):
    project = developer.write({"requirements.txt": "linter"})
    path = path.format(name=project.name)
    assert make_run(f"PROJECT={path}").stdout.endswith(f".\nup --port 8000 with [{path}]\n")
    assert "linter" in installed(project)
    assert make_run(f"PROJECT={path}").stdout == f"up --port 8000 with [{path}]\n"


def test_make_run_stops_if_the_project_cannot_be_installed(make_run, developer):
    done = make_run(f"PROJECT={developer.write({'requirements.txt': 'absent'})}")
    assert done.returncode
    assert "up --port" not in done.stdout


def test_a_mirror_in_pips_settings_chooses_pip_without_an_error(tmp_path):
    settings = "echo global.index-url=mirror; seq 100000 || echo 'Broken pipe' >&2"
    pip = f'#!/bin/sh\nif [ $1 = config ]; then {settings}; else echo "pip $1"; fi\n'
    write(tmp_path, {".venv/bin/pip": pip, ".venv/bin/uv": "", "requirements.txt": ""})
    (tmp_path / ".venv/bin/pip").chmod(0o755)
    make = [
        program("make", install="make"),
        "--no-print-directory",
        "-f",
        ROOT / "Makefile",
        ".venv/installed",
    ]
    done = subprocess.run(make, cwd=tmp_path, env=clean_env(), capture_output=True, text=True)
    assert (done.stdout.splitlines()[-1], done.stderr) == ("pip install", "")
