"""Virtual environments for projects, built from the files in locks/ and kept between test runs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from tests.harness.processes import clean_env

LOCKS = Path(__file__).with_name("locks")


def uv(*arguments):
    done = subprocess.run(
        [find_uv_bin(), *arguments], env=clean_env(), cwd="/", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@cache
def find_python(minor):
    """The path of a working Python of that version, such as "3.12", or None."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for folder in [*os.get_exec_path(), *sorted(pyenv.glob(f"versions/{minor}.*/bin"))]:
        path = shutil.which(f"python{minor}", path=folder)
        # pyenv's shims exist for every version, and fail for those that are not selected.
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    return None


def environment(lock, python=None):
    """It is shared, so leave it as it is. Without the wanted Python, it has the console's."""
    pins, interpreter = LOCKS / f"{lock}.txt", (python and find_python(python)) or sys.executable
    digest = hashlib.sha256(pins.read_bytes() + os.path.realpath(interpreter).encode()).hexdigest()[:12]
    kept = Path(tempfile.gettempdir(), f"agentops-environments-{os.getuid()}")
    kept.mkdir(mode=0o700, exist_ok=True)
    venv = kept / f"{lock}-{digest}"
    with open(f"{venv}.lock", "w") as building:
        fcntl.flock(building, fcntl.LOCK_EX)
        if not (venv / "complete").exists():
            shutil.rmtree(venv, ignore_errors=True)
            uv("venv", "--python", interpreter, venv)
            uv("pip", "sync", "--python", venv, pins)
            (venv / "complete").touch()
    return venv


def site_packages(venv):
    (folder,) = venv.glob("lib/python*/site-packages")
    return folder


def layer_over(base, venv):
    """Make an environment that sees the packages of `base`. What is put in the returned folder comes first."""
    uv("venv", "--python", base / "bin" / "python", venv)
    (site_packages(venv) / "base.pth").write_text(f"{site_packages(base)}\n")
    return site_packages(venv)
