"""Importing is most of a short command's time, so these pin what is imported and need no clock."""

import subprocess
import sys

import pytest

from tests.harness.processes import clean_env
from tests.harness.stack import ROOT, Stack

pytestmark = pytest.mark.slow

DEFERRED = {"celery", "httpx", "jsonschema", "langchain_core.messages.utils", "redis"}
PAGES = {"agentops.urls", "rest_framework.views", "unfold.admin"}
MIGRATIONS = {"console.migrations.0001_initial"}
SERVERS = {"fastmcp", "langchain", "langsmith.client", "mcp", "openai", "uvicorn"}
SLOW = {*DEFERRED, *PAGES, *MIGRATIONS, *SERVERS, "langchain_core", "langgraph", "psycopg", "yaml"}
MAIN = "from agentops.cli import main; main()"


def run(code, *args, env):
    """Return what a new process has printed, and the modules that it has imported."""
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    command = [sys.executable, "-c", script, *map(str, args)]
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=120)
    output, _, modules = done.stdout.rstrip().rpartition("\n")
    return output + done.stderr, set(modules.split())


@pytest.fixture(params=["embedded", "production"])
def idle(request, tmp_path):
    """A migrated database, on which nothing runs."""
    return Stack(tmp_path, request.param)


def test_short_commands_import_no_slow_library(idle, tmp_path):
    needed = {"psycopg"} if idle.mode == "production" else set()
    for args, says in [
        (["token", "ci", "--role", "viewer"], "aoc_"),
        (["erase", "ci"], "add --yes"),
        (["reload"], "No worker is running"),
        (["worker", "--check"], "No worker on this host"),
        (["backup", tmp_path], "exists"),
    ]:
        output, modules = run(MAIN, *args, env=idle.env)
        assert says in output
        assert modules & SLOW == needed, args


def test_the_list_of_commands_needs_no_django():
    output, modules = run(MAIN, "--help", env=clean_env())
    assert "usage: agentops" in output
    assert "django" not in modules


def test_migrate_checks_the_pages_only_before_a_change(idle):
    output, modules = run(MAIN, "migrate", env=idle.env)
    assert "No migrations to apply" in output
    assert not modules & (PAGES | SERVERS)

    idle.query("DELETE FROM django_migrations WHERE app = 'sessions'")
    output, modules = run(MAIN, "migrate", "--fake", env=idle.env)
    assert "sessions.0001_initial... FAKED" in output
    assert modules >= PAGES


def test_apply_loads_a_known_project_only_for_a_file_with_agents(tmp_path):
    (tmp_path / "graph.py").write_text("raise RuntimeError('It was loaded')")
    (tmp_path / "langgraph.json").write_text('{"graphs": {"mine": "./graph.py:graph"}}')
    idle = Stack(tmp_path, env={"AGENTOPS_GRAPHS": tmp_path / "langgraph.json"})

    assert "It was loaded" in idle.apply({"groups": {"first": {"members": []}}}).stderr
    assert "It was loaded" not in idle.apply({"groups": {"second": {"members": []}}}).stderr
    assert "It was loaded" in idle.apply({"agents": {"mine": {}}}).stderr


@pytest.mark.parametrize("module", ["agentops.asgi", "console.management.celery_worker"])
def test_a_web_process_and_a_worker_import_the_deferred_libraries_as_they_start(tmp_path, module):
    env = clean_env(AGENTOPS_HOME=tmp_path, DJANGO_SETTINGS_MODULE="agentops.settings")
    output, modules = run(f"import django; django.setup(); import {module}", env=env)
    assert modules >= DEFERRED, output
