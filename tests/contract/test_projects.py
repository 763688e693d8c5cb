"""Projects with unusual environments, side by side on one console. Some run, and the others are refused by name."""

import json
import os
import shutil
import textwrap

import pytest
from playwright.sync_api import expect

from tests.contract.environments import environment, find_python, layer_over, site_packages, uv
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

GRAPH = '''
    from agentops import idempotency_key
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph

    {imports}


    @tool
    def pay() -> str:
        """Pay."""
        return f"{{{answer}}} {{idempotency_key()}}"


    def work(state):
        return {{"messages": [("ai", pay.invoke({{}}))]}}


    graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()
'''
REFUSED = {
    "too_old": "langgraph 0.6.11 is not supported",
    "too_new": "langgraph 1.4.0 is not supported",
    "old_python": "The project's Python is 3.10.",
    "moved": "langgraph.pregel._loop.PregelLoop._put_checkpoint has moved",
}


def write_project(folder, imports="", answer="'paid'"):
    """Return the path of its `.venv`, which is left to make."""
    folder.mkdir()
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {folder.name: "./graph.py:graph"}}))
    (folder / "graph.py").write_text(textwrap.dedent(GRAPH).format(imports=imports, answer=answer))
    return folder / ".venv"


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    folder, newest = tmp_path_factory.mktemp("projects"), environment("langgraph-1.3", "3.13")
    write_project(folder / "plain").symlink_to(newest)
    write_project(folder / "own_console", "import console", "console.NAME").symlink_to(newest)
    (folder / "own_console" / "console.py").write_text("NAME = 'mine'")
    sdk = write_project(folder / "with_sdk", "import agentops", "agentops.Client.__module__")
    sdk.symlink_to(environment("agentops-sdk"))

    write_project(folder / "too_old").symlink_to(environment("langgraph-0.6"))
    metadata = layer_over(newest, write_project(folder / "too_new")) / "langgraph-1.4.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: langgraph\nVersion: 1.4.0\n")
    pregel = layer_over(newest, write_project(folder / "moved")) / "langgraph" / "pregel"
    shutil.copytree(site_packages(newest) / "langgraph" / "pregel", pregel)
    for file in pregel.glob("*.py"):
        file.write_text(file.read_text().replace("_put_checkpoint(", "_save_checkpoint("))
    if python := find_python("3.10"):
        uv("venv", "--python", python, write_project(folder / "old_python"))
    return folder


@pytest.fixture(scope="module")
def console(projects, tmp_path_factory):
    env = {"AGENTOPS_GRAPHS": ":".join(map(str, sorted(projects.iterdir())))}
    with Stack(tmp_path_factory.mktemp("stack"), env=env) as stack:
        yield stack


@pytest.mark.parametrize(("agent", "cause"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_governed_is_refused_by_name(console, projects, sign_in, agent, cause):
    if not (projects / agent).exists():
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(
            "No Python 3.10 is installed."
        )
    response = console.api().post("tasks/", json={"agent": agent, "input": "Pay."})
    assert (response.status_code, cause in response.text) == (400, True), response.text

    page = sign_in(console, "operator")
    ((pk,),) = console.query("SELECT id FROM console_agent WHERE name = %s", [agent])
    page.goto(f"{console.url}/admin/console/agent/{pk}/change/")
    expect(page.locator("#load-error")).to_contain_text(cause)

    doctor = console.manage("doctor", projects / agent)
    assert (doctor.returncode, cause in " ".join(doctor.stdout.split())) == (1, True), doctor.stdout


@pytest.mark.parametrize(
    ("agent", "answer"), [("plain", "paid"), ("own_console", "mine"), ("with_sdk", "agentops.client.client")]
)
def test_the_others_run_with_their_own_modules_and_get_an_idempotency_key(console, agent, answer):
    api = console.api()
    task = api.submit(agent, "Pay.")
    api.decide(api.pending(task)[0], "approve")
    said, key = api.until(task, "succeeded")["answer"].split()
    assert (said, len(key) >= 32) == (answer, True)
