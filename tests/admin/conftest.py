from pathlib import Path

import pytest

from tests.harness.stack import Stack

GRAPHS = Path(__file__).parent / "graphs" / "langgraph.json"


@pytest.fixture(scope="package")
def office_stack(tmp_path_factory, model_server):
    env = {"AGENTOPS_GRAPHS": str(GRAPHS), **model_server.env}
    with Stack(tmp_path_factory.mktemp("office"), env=env) as stack:
        tools = {"post_parcel": {"risk": "write", "timeout": 0.1}}
        stack.apply({"agents": {"mailer": {"tools": tools}}}, load=False)
        yield stack


@pytest.fixture
def office(office_stack):
    """A running console with the graphs in graphs/office.py, and nothing waiting."""
    yield office_stack
    api = office_stack.start().api()
    for status in ("waiting", "manual", "held"):
        for task in api.all("tasks/", status=status):
            api.post(f"tasks/{task['id']}/cancel/")
    api.reset_levels()
