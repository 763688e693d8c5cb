"""Migrating takes seconds, so a test run does it once for each kind of database, and makes copies."""

import atexit
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.harness import PASSWORD, ROLES, ROOT
from tests.harness.processes import clean_env
from tests.harness.servers import Postgres, Redis, shared

SECRET_KEY = "a-key-for-tests-only-0123456789-abcdefghijklmnopqrstuvwxyz"
# `clean_env` drops it, so only pytest's workers inherit it.
_VARIABLE = "PYTEST_TEMPLATES"


def folder():
    """Processes that start after the first call share it."""
    if _VARIABLE not in os.environ:
        os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="agentops-templates-")
        atexit.register(shutil.rmtree, os.environ[_VARIABLE], ignore_errors=True)
    return Path(os.environ[_VARIABLE])


def made_once(name, make):
    """A folder that `make` fills, and the JSON value that it returns. Other processes wait for the first."""
    place, result = folder() / name, folder() / f"{name}.json"
    with (folder() / f"{name}.lock").open("w") as making:
        fcntl.flock(making, fcntl.LOCK_EX)
        if not result.exists():
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir(mode=0o700)
            result.write_text(json.dumps(make(place)))
        return place, json.loads(result.read_text())


def _seed(*roles, **env):
    command = [sys.executable, "-m", "tests.harness.seed", PASSWORD, *roles]
    done = subprocess.run(command, env=clean_env(**env), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def migrated_home():
    """A data folder without users."""
    return made_once("migrated", lambda home: _seed(AGENTOPS_HOME=home))[0]


@cache
def sqlite_template():
    """A data folder with a user for each role, and their tokens."""

    def make(home):
        shutil.copytree(migrated_home(), home, dirs_exist_ok=True)
        return _seed(*ROLES, "service", AGENTOPS_HOME=home)

    return made_once("sqlite", make)


@cache
def postgres_template(postgres):
    """The name of a database on that server with a user for each role, and their tokens."""

    def make(place):
        usual = shared(Postgres).start()
        name = usual.create_database()
        urls = {"DATABASE_URL": usual.url(name), "REDIS_URL": shared(Redis).url()}
        tokens = _seed(*ROLES, "service", **urls, SECRET_KEY=SECRET_KEY)
        (place / "dump.sql").write_text(usual.dump(name))
        return tokens

    place, tokens = made_once("postgres", make)
    postgres.load(name := postgres.create_database(), (place / "dump.sql").read_text())
    return name, tokens
