"""`agentops install`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.harness import wait_for
from tests.harness.processes import Process, clean_env
from tests.install.projects import (
    AGENTOPS,
    BACKEND,
    BUILD_SYSTEM,
    evaluate,
    installed,
    langgraph_json,
    pyproject,
    write,
)

LOCKED = {"langgraph": "1.0.0", "core": "1.0"}
NEWEST = {"langgraph": "1.3.0", "core": "2.0"}
PACKAGE = {"pyproject.toml": pyproject("langgraph") + BUILD_SYSTEM, "backend.py": BACKEND}
WORKSPACE = '[tool.uv.workspace]\nmembers = ["my*", "other"]\n'
POETRY = """
[tool.poetry]
name = "agent"
version = "1"
[tool.poetry.dependencies]
python = "^3.10"
langgraph = "^1.0"
linter = {version = "*", optional = true}
[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"""


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".venv"}


def test_a_lock_is_installed_as_it_is_and_nothing_else_is_written(developer):
    project = developer.write(
        {"pyproject.toml": pyproject("langgraph") + '[dependency-groups]\ndev = ["linter"]'}
    )
    developer.lock_oldest()
    before = files_of(project)
    said = developer.install()
    assert installed(project) == LOCKED
    assert "+ langgraph==1.0.0" in said
    assert "out of date" not in said
    assert files_of(project) == before
    assert not (developer.home / ".agentops").exists()
    assert subprocess.check_output([project / ".venv/bin/core"]) == b"ran\n"


def test_a_lock_that_is_out_of_date_is_reported_and_not_rewritten(developer):
    developer.write({"pyproject.toml": pyproject("langgraph")})
    developer.lock_oldest()
    project = developer.write({"pyproject.toml": pyproject("langgraph", "search")})
    before = files_of(project)
    assert "uv.lock is out of date" in developer.install()
    assert (installed(project), files_of(project)) == (LOCKED, before)


def test_a_member_of_a_workspace_gets_its_own_part_of_the_lock(developer):
    project = developer.write({"pyproject.toml": pyproject("langgraph")})
    write(
        developer.home, {"pyproject.toml": WORKSPACE, "other/pyproject.toml": pyproject("linter", name="b")}
    )
    developer.lock_oldest(developer.home)
    developer.install()
    assert installed(project) == LOCKED
    assert not (developer.home / ".venv").exists()


def test_the_lock_of_an_unrelated_parent_is_not_used(developer):
    write(developer.home, {"pyproject.toml": pyproject("langgraph", "linter", name="parent")})
    developer.lock_oldest(developer.home)
    project = developer.write({"pyproject.toml": pyproject("langgraph")})
    developer.install()
    assert installed(project) == NEWEST


def test_source_names_the_lock_and_the_package(developer):
    other = pyproject("langgraph", name="b")
    write(developer.home, {"pyproject.toml": WORKSPACE.replace('"my*", ', ""), "other/pyproject.toml": other})
    developer.lock_oldest(developer.home)
    source = {"kind": "uv", "root": "..", "package": "b"}
    project = developer.write({"langgraph.json": langgraph_json(source=source)})
    developer.install()
    assert installed(project) == LOCKED


def test_packages_beside_a_lock_never_move_it(developer):
    files = {"pyproject.toml": pyproject("langgraph"), "langgraph.json": langgraph_json(".", "search")}
    project = developer.write(files)
    developer.lock_oldest()
    developer.install()
    assert installed(project) == LOCKED | {"search": "1.0"}
    developer.write({"langgraph.json": langgraph_json(".", "search>=2")})
    assert "were not installed" in developer.refused()
    assert installed(project) == LOCKED | {"search": "1.0"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": pyproject("langgraph"), "requirements.txt": "linter"}, NEWEST),
        (PACKAGE, NEWEST | {"agent": "1"}),
        ({"requirements.txt": "-r more.txt", "more.txt": "langgraph==1.0.0\ncore==1.0"}, LOCKED),
        ({"pyproject.toml": "[tool.ruff]", "requirements.txt": "linter"}, NEWEST | {"linter": "1.0"}),
        ({"pyproject.toml": pyproject(), "requirements.txt": "linter"}, NEWEST | {"linter": "1.0"}),
        ({"langgraph.json": langgraph_json("search<2", "langgraph")}, NEWEST | {"search": "1.0"}),
        ({"requirements.txt": "core==1.0"}, LOCKED),
        (
            {
                "langgraph.json": langgraph_json("./a b", "../shared"),
                "a b/requirements.txt": "linter",
                **{f"../shared/{name}": text for name, text in PACKAGE.items()},
            },
            NEWEST | {"linter": "1.0", "agent": "1"},
        ),
        (
            {
                "pyproject.toml": pyproject("langgraph"),
                "poetry.lock": '[[package]]\nname = "core"\nversion = "1.0"',
            },
            LOCKED,
        ),
    ],
    ids=[
        "pyproject before requirements",
        "a package",
        "requirements",
        "pyproject for tools only",
        "pyproject without dependencies",
        "names",
        "langgraph unlisted",
        "local folders",
        "poetry.lock",
    ],
)
def test_without_a_uv_lock(developer, files, expected):
    project = developer.write(files)
    developer.install()
    assert installed(project) == expected
    assert not (project / "uv.lock").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "itself"),
    [
        ({"pyproject.toml": POETRY}, False),
        ({"pyproject.toml": POETRY, "agent/__init__.py": ""}, True),
        ({"pyproject.toml": POETRY.replace('name = "agent"', "package-mode = false")}, False),
        (
            {"setup.py": "import setuptools; setuptools.setup(name='agent', install_requires=['langgraph'])"},
            True,
        ),
    ],
    ids=["Poetry application", "Poetry package", "Poetry without package mode", "setup.py"],
)
def test_build_tools_from_pypi(developer, index, files, itself):
    if "pyproject.toml" in files:
        source = f'[[tool.poetry.source]]\nname = "ours"\nurl = "{index.as_uri()}"\n'
        files = files | {"pyproject.toml": files["pyproject.toml"] + source}
    project = developer.write(files)
    developer.install(UV_DEFAULT_INDEX=None, UV_INDEX=index.as_uri() if "setup.py" in files else None)
    assert installed(project).keys() == {"langgraph", "core", *["agent"] * itself}


@pytest.mark.parametrize("files", [{}, {"pyproject.toml": pyproject()}])
def test_a_project_that_lists_no_packages_stays_on_the_consoles(developer, files):
    project = developer.write(files)
    assert "lists no packages, so it runs on the console's" in developer.install()
    assert not (project / ".venv").exists()


def test_a_langgraph_that_the_console_cannot_run_is_named(developer):
    developer.write({"requirements.txt": "langgraph==0.4.8"})
    assert "has langgraph 0.4.8, so its graphs will not run" in developer.refused()


@pytest.mark.parametrize(
    "files", [{".python-version": "3.10.4"}, {"langgraph.json": langgraph_json(python_version="3.10")}]
)
def test_a_python_that_is_too_old_is_passed_over(developer, files):
    project = developer.write({"pyproject.toml": pyproject("langgraph"), **files})
    developer.lock_oldest()
    assert "Not using the project's Python 3.10" in developer.install()
    assert evaluate(project, "sys.version") == sys.version


@pytest.mark.parametrize(
    "files",
    [
        {".python-version": "# Ours\n3.40.1\n"},
        {"langgraph.json": langgraph_json(python_version="3.40"), ".python-version": "3.11"},
        {"pyproject.toml": pyproject(python="==3.40.*")},
    ],
)
def test_the_projects_python_is_asked_for(developer, files):
    developer.write({"requirements.txt": "langgraph", **files})
    assert "==3.40.*" in developer.refused()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"langgraph.json": "{"}, "not valid JSON"),
        (
            {"langgraph.json": langgraph_json("./gone")},
            "./gone in `dependencies`, but there is no such folder",
        ),
        ({"langgraph.json": langgraph_json("--system")}, "were not installed"),
        ({"langgraph.json": langgraph_json(source={"kind": "uv"})}, "no uv.lock there"),
        ({"pyproject.toml": "[project"}, "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": pyproject(), "uv.lock": "<<<<<<< HEAD"}, "uv.lock is not valid TOML"),
        (
            {"pyproject.toml": pyproject("langgraph", python="<3.11")},
            "requires Python <3.11, and the console >=3.11",
        ),
        ({"pyproject.toml": pyproject(python="new")}, "not a range of Python versions"),
        ({"requirements.txt": "absent"}, "absent was not found"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(developer, files, said):
    project = developer.write(files)
    before = files_of(project)
    assert said in " ".join(developer.refused().split())
    assert set(os.listdir(project)) == before.keys()


def as_in_a_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_install_is_not_taken_for_done(developer, tmp_path, number):
    project, report = developer.write(PACKAGE), tmp_path / "building"
    env = clean_env(**developer.env, BUILD_REPORT=report, BUILD_HANGS=1)
    with Process(
        [*AGENTOPS, "install", project], tmp_path / "install.log", env=env, preexec_fn=as_in_a_terminal
    ) as first:
        wait_for(report.exists, what="the build")
        assert "Another command is installing" in developer.refused()
        os.killpg(first.pid, number)
        assert first.wait()
    assert "cli.py" not in first.log()
    assert not (project / ".venv").exists()
    developer.install(project, "--if-needed")
    assert installed(project) == NEWEST | {"agent": "1"}
    assert not (project / ".venv.partial").exists()


def test_an_existing_venv_is_updated_and_keeps_its_python_and_what_was_added(developer):
    project = developer.write({"pyproject.toml": pyproject("langgraph"), "requirements.txt": ""})
    developer.write({"langgraph.json": langgraph_json(".", "linter")})
    developer.install()
    developer.lock_oldest()
    developer.write({".python-version": "3.40", ".venv/notes.txt": "mine"})
    assert developer.install(project, "--if-needed") == ""
    developer.install()
    assert installed(project) == LOCKED | {"linter": "1.0"}
    assert (project / ".venv/notes.txt").exists()

    developer.write({"pyproject.toml": pyproject("langgraph", python=">=3.40")})
    assert "Delete it, and install again." in developer.refused()
    assert (project / ".venv/notes.txt").exists()


def test_a_broken_venv_is_left_to_its_owner(developer):
    project = developer.write({".venv/notes.txt": "mine"})
    assert "not a working virtual environment" in developer.refused()
    assert os.listdir(project / ".venv") == ["notes.txt"]


def test_the_consoles_own_environment_is_refused(developer):
    # Were it not refused, this could not be installed, so the environment of the tests is safe.
    project = developer.write({"requirements.txt": "absent"})
    (project / ".venv").symlink_to(sys.prefix)
    assert "the console's own environment" in developer.refused()


@pytest.mark.parametrize("locked", [True, False])
def test_variables_neither_redirect_the_install_nor_reach_a_build(developer, tmp_path, locked):
    project, active, report = developer.write(PACKAGE), tmp_path / "active", tmp_path / "report"
    developer.uv("venv", active)
    if locked:
        developer.lock_oldest()
    before = set(active.rglob("*"))
    secrets = ["DATABASE_URL", "REDIS_URL", "SECRET_KEY", "PGPASSWORD", "AGENTOPS_OIDC_CLIENT_SECRET"]
    developer.install(
        **dict.fromkeys([*secrets, "OPENAI_API_KEY"], "a-secret"),
        **dict.fromkeys(["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON", "UV_PROJECT"], active),
        UV_LOCKED=1,
        BUILD_REPORT=report,
    )
    assert "agent" in installed(project)
    assert set(active.rglob("*")) == before
    assert "a-secret" not in json.loads(report.read_text()).values()


def test_without_a_project_it_installs_each_of_agentops_graphs(developer):
    first = developer.write({"requirements.txt": "linter"})
    second = write(developer.home / "second", {"langgraph.json": langgraph_json("search")})
    bare = write(developer.home / "bare", {"langgraph.json": langgraph_json()})
    said = developer.install("--if-needed", AGENTOPS_GRAPHS=f"~/{first.name}:second/langgraph.json:bare:")
    assert "linter" in installed(first)
    assert "search" in installed(second)
    assert f"{bare} lists no packages" in said
    assert not (bare / ".venv").exists()
    assert "Name a project" in developer.run().stdout
