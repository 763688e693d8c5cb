from pathlib import Path

import pytest
from playwright.sync_api import expect

from console.models import Agent, Approval, Call, Task, Thread
from tests.harness.stack import Stack

GRAPHS = Path(__file__).parent / "graphs" / "langgraph.json"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def office_stack(tmp_path_factory, model_server):
    env = {"AGENTOPS_GRAPHS": str(GRAPHS), **model_server.env}
    with Stack(tmp_path_factory.mktemp("office"), env=env) as stack:
        stack.apply({"agents": {"mailer": {"tools": {"post_parcel": {"risk": "write", "timeout": 0.1}}}}})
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


@pytest.fixture
def agent(db):
    return Agent.objects.create(name="clerk")


@pytest.fixture
def make_task(agent, requester):
    def make(by=requester, title="Pay the bill", **fields):
        thread = Thread.objects.create(agent=agent, requester=by)
        request = {"messages": [{"role": "user", "content": title}]}
        return Task.objects.create(
            agent=agent, thread=thread, number=1, requester=by, input=request, title=title, **fields
        )

    return make


@pytest.fixture
def make_card(make_task):
    def make(task=None, **fields):
        task = task or make_task(status="waiting")
        call = Call.objects.create(task=task, key="k", place="p", kind="tool", name="pay", status="asked")
        usual = {
            "kind": "action",
            "tool": "pay",
            "args": {"amount": 5},
            "reason": "It is risky.",
            "decisions": ["approve", "edit", "reject", "respond"],
        }
        return Approval.objects.create(task=task, call=call, **usual | fields)

    return make
