"""A project as LangGraph's templates lay it out, and what happens when its code changes under a task."""

import json
import subprocess
import textwrap

import pytest

from tests.harness import free_port
from tests.harness.processes import clean_env
from tests.harness.stack import MANAGE, Stack

pytestmark = pytest.mark.slow

GRAPH = """
    import os
    from dataclasses import dataclass

    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from shared_words import WORD

    from .naming import NODE


    @dataclass
    class Context:
        tone: str = "kindly"


    @tool
    def pay(amount: AMOUNT) -> str:
        '''Pay.'''
        return "paid"


    def work(state, runtime):
        runtime.store.put(("visits",), state["messages"][-1].text, {})
        visits = len(runtime.store.search(("visits",)))
        text = f"{os.environ['GREETING']} {WORD} {runtime.context.tone} {visits} {pay.invoke({'amount': '1'})}"
        return {"messages": [("ai", text)]}


    def build(name):
        return StateGraph(MessagesState, Context).add_node(name, work).add_edge(START, name).compile()


    graph, renamed = build("work"), build(NODE)
"""


def write_project(folder, *, node, amount):
    files = {
        "langgraph.json": json.dumps(
            {
                "dependencies": ["langchain_openai", ".", "./libraries"],
                "graphs": {
                    "main": {"path": "./src/my_agent/graph.py:graph", "description": "The main one."},
                    "renamed": "my_agent.graph:renamed",
                    "not_a_graph": "./src/my_agent/naming.py:NODE",
                    "missing": "./nowhere.py:graph",
                },
                "env": ".env",
                "python_version": "3.11",
            }
        ),
        ".env": "# Settings\r\nexport GREETING='Hello'\r\n",
        "libraries/shared_words.py": "WORD = 'there'",
        "src/my_agent/__init__.py": "",
        "src/my_agent/naming.py": f"NODE = {node!r}",
        "src/my_agent/graph.py": textwrap.dedent(GRAPH).replace("AMOUNT", amount),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_project_runs_unchanged_and_waiting_tasks_stop_clearly_when_it_changes(tmp_path):
    project = tmp_path / "my project"
    write_project(project, node="first", amount="int")
    env = {"AGENTOPS_GRAPHS": project / "langgraph.json", "PYTHONDONTWRITEBYTECODE": 1}
    with Stack(tmp_path / "stack", env=env) as stack:
        api = stack.api()
        assert f"Loading the graphs of {project}" in stack.web.log()
        errors = dict(stack.query("SELECT name, load_error FROM console_agent"))
        assert (errors["main"], errors["renamed"]) == ("", "")
        assert "not str" in errors["not_a_graph"]
        assert "nowhere.py" in errors["missing"]
        for visits in (1, 2):
            task = api.submit("main", f"visit {visits}")
            api.decide(api.pending(task)[0], "approve")
            assert api.until(task, "succeeded")["answer"] == f"Hello there kindly {visits} paid"

        waiting = {cause: api.submit(agent, "hi") for agent, cause in [("main", "pay"), ("renamed", "first")]}
        approvals = [api.pending(task)[0] for task in waiting.values()]
        write_project(project, node="second", amount="str")
        stack.restart()
        for approval in approvals:
            api.decide(approval, "approve")
        for cause, task in waiting.items():
            ended = api.until(task, "failed")
            assert (ended["stop_reason"], cause in ended["stop_detail"]) == ("agent_changed", True)


@pytest.mark.parametrize(
    ("text", "cause"), [('{"graphs": {"a": "b:c",}}', "line 1"), ('{"graph": {}}', "graphs")]
)
def test_a_bad_langgraph_json_is_named_and_nothing_is_made(tmp_path, text, cause):
    (tmp_path / "langgraph.json").write_text(text)
    env = clean_env(AGENTOPS_HOME=tmp_path / "home", AGENTOPS_GRAPHS=tmp_path)
    done = subprocess.run(
        [*MANAGE, "up", "--port", str(free_port())], env=env, capture_output=True, text=True
    )
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
        done.stderr
    )
    assert not (tmp_path / "home" / "db.sqlite3").exists()
