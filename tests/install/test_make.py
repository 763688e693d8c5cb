import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.harness import ROOT, program
from tests.harness.processes import clean_env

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
