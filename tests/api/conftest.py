import json

import pytest
from django.test import Client

from console.actions.accounts.tokens import issue_token
from console.actions.tasks.submissions import submit_task
from console.actions.tasks.transactions import lock_task, set_status
from console.models import Agent, Approval, Call, Task
from console.policy.lifecycle import WAIT
from console.policy.questions import ANY_DECISION
from console.queries.access import SYSTEM

REFUND = {
    "type": "object",
    "properties": {"amount": {"type": "number"}, "note": {"type": "string"}},
    "required": ["amount"],
}


class Caller:
    """Calls the API inside this process, with a user's token."""

    def __init__(self, user):
        self.token, self.text = issue_token(user, actor=SYSTEM)
        self.client = Client(headers={"Authorization": f"Bearer {self.text}"}, enforce_csrf_checks=True)

    def send(self, method, path, body=None, **headers):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        url = path if path.startswith("http") else f"/api/v1/{path}"
        return self.client.generic(method, url, data, "application/json", headers=headers)

    def get(self, path, **headers):
        return self.send("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.send("POST", path, body, **headers)

    def put(self, path, body):
        return self.send("PUT", path, body)

    def results(self, path):
        return self.get(path).json()["results"]


@pytest.fixture
def api(operator):
    return Caller(operator)


@pytest.fixture
def agent(db):
    return Agent.objects.create(name="clerk")


@pytest.fixture
def task(agent, operator):
    return submit_task(agent.name, "Refund it", actor=operator)


def ask_about_refund(task):
    """Leaves the task as the tool gate does."""
    number, args = task.calls.count(), {"amount": 100}
    call = Call.objects.create(task=task, key=number, kind="tool", name="refund", status="asked", args=args)
    card = Approval.objects.create(
        task=task, call=call, kind="action", tool="refund", args=args, schema=REFUND, decisions=ANY_DECISION
    )
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        set_status(locked, WAIT)
    return card


@pytest.fixture
def card(task):
    return ask_about_refund(task)


def refusal(response, status=400):
    """The sentence of an answer that must have this status."""
    assert response.status_code == status, response.content
    return response.json()["detail"]
