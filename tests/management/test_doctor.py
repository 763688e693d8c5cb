import json
import subprocess

import pytest

from tests.harness.processes import clean_env
from tests.harness.small_project import write_project
from tests.harness.stack import MANAGE

pytestmark = pytest.mark.slow


def doctor(tmp_path, *arguments, **env):
    env = clean_env(AGENTOPS_HOME=tmp_path / "home", **env)
    done = subprocess.run([*MANAGE, "doctor", *arguments], env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, " ".join(done.stdout.split()), done.stderr


def test_it_reports_versions_graphs_tools_ignored_keys_and_missing_variables_and_makes_no_database(tmp_path):
    reads = "lambda: (os.environ['NEEDED'], os.getenv('GIVEN'), os.getenv('OPTIONAL', 1), os.getenv('SECRET_KEY'))"
    project = write_project(tmp_path / "project", "hi", imports=reads, env="GIVEN=1\nBLANK=")
    (project / ".env.example").write_text("BLANK=\nGIVEN=\n")
    listed = json.loads((project / "langgraph.json").read_text())
    (project / "langgraph.json").write_text(
        json.dumps(listed | {"$schema": "x", "http": {"app": "./a.py:a"}})
    )
    code, report, _ = doctor(tmp_path, project, SECRET_KEY="the-consoles-own-secret-key", EFFECTS_FILE="set")
    assert code == 0
    for expected in (
        "since the project has no .venv",
        "langgraph 1.3.",
        "“greets” loads",
        "refund: not classed, so each call asks",
        "Not governed The gates can never see what is done through raw sockets",
        "Ignored keys http.app (",
        "Not served The routes and middleware of http.app are not served.",
        "Missing BLANK, named in .env.example NEEDED, named in agent.py OPENAI_MODEL, named in kit.py "
        "SECRET_KEY, named in agent.py. The one that is set is the console's",
    ):
        assert expected in report
    assert "own-secret" not in report
    assert not (tmp_path / "home" / "db.sqlite3").exists()


def test_a_graph_that_does_not_load_is_shown_with_its_cause_and_fails_the_command(tmp_path):
    project = write_project(tmp_path / "project", "hi", imports="import a_missing_package")
    code, report, errors = doctor(tmp_path, AGENTOPS_GRAPHS=project)
    assert (code, "No module named 'a_missing_package'" in report, "cannot run: greets" in errors) == (
        1,
        True,
        True,
    )


def test_a_client_that_has_no_gate_is_named(tmp_path):
    code, report, _ = doctor(tmp_path, write_project(tmp_path / "project", "hi", imports="import redis"))
    assert (code, "client redis (loaded by the project)" in report) == (0, True)


def test_a_venv_without_a_python_names_the_remedy(tmp_path):
    project = write_project(tmp_path / "project", "hi")
    (project / ".venv").mkdir()
    code, report, _ = doctor(tmp_path, project)
    assert (code, "`install PROJECT`" in report) == (1, True)
