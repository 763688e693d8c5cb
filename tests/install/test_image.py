"""The Dockerfile's step that copies GRAPHS_DIR."""

import subprocess
import sys

import pytest

from console.projects.langgraph_json import Project
from tests.harness import ROOT
from tests.harness.processes import clean_env
from tests.install.projects import langgraph_json, write


@pytest.fixture
def copy(tmp_path):
    def copy(files, *projects):
        source, target = write(tmp_path / "source", files), tmp_path / "graphs"
        command = [sys.executable, ROOT / "docker/copy_projects.py", source, target, tmp_path / "mount"]
        env = clean_env(PYTHONPATH=ROOT, AGENTOPS_GRAPHS=":".join(str(target / each) for each in projects))
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return copy


def test_code_is_copied_but_no_variables_and_no_environment_of_the_host(copy, tmp_path):
    kept = {
        "a/langgraph.json": langgraph_json(env="./.env"),
        "a/agent.py": "",
        "b/other.json": langgraph_json(env="../settings/production"),
        "unused/langgraph.json": langgraph_json(env="keys"),
        "oncall/models.py": "",
    }
    private = ["a/.env", "a/.env.local", "settings/production", "unused/keys", ".agentops/secret_key"]
    environments = ["a/.venv/bin/python", "b/venv/pyvenv.cfg"]
    done = copy(kept | dict.fromkeys(private + environments, ""), "a", "b/other.json")
    assert done.returncode == 0, done.stderr
    target = tmp_path / "graphs"
    assert {str(path.relative_to(target)) for path in target.rglob("*") if path.is_file()} == kept.keys()
    assert Project(target / "a").env_file == tmp_path / "mount/a/.env"
    assert Project(target / "b/other.json").env_file == tmp_path / "mount/settings/production"
    assert (tmp_path / "source/a/langgraph.json").read_text() == kept["a/langgraph.json"]


@pytest.mark.parametrize(("project", "said"), [("/elsewhere", "must begin with"), ("gone", "cannot be used")])
def test_a_wrong_path_stops_the_build(copy, project, said):
    done = copy({"langgraph.json": langgraph_json()}, project)
    assert done.returncode == 1
    assert said in done.stderr
    assert "Traceback" not in done.stderr
