"""An agent with one risky tool, whose calls go through the gate's own transaction with no worker."""

import pytest
from django.contrib.auth.models import Group

from console.actions.accounts.users import ensure_user
from console.actions.configuration import configure
from console.actions.ledger import tool_calls
from console.actions.tasks import leases
from console.actions.tasks.submissions import submit_task
from console.models import Agent, ArgumentRule, Call
from console.protocol.values import digest
from console.queries.access import SYSTEM
from tests.harness.leases import claim_next, holding

SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "number"}, "currency": {"type": "string", "default": "USD"}},
}


class Desk:
    def __init__(self, requester):
        self.tool = Agent.objects.create(name="desk").rules.create(name="refund", risk="risky", schema=SCHEMA)
        submit_task("desk", "Hello", actor=requester)
        task = claim_next("a worker")
        self.lease = leases.lease_of(task)

    def rule(self, when, effect="ask", **terms):
        configure(ArgumentRule(tool=self.tool), {"when": when, "effect": effect, **terms}, actor=SYSTEM)

    def call(self, **args):
        draft = Call(kind="tool", name="refund", args=args, digest=digest("refund", args), key=digest(args))
        with holding(self.lease) as task:
            return tool_calls.begin(
                task, draft, tool_calls.ToolDefinition("", SCHEMA), inside_action=False
            ).call

    def approval(self, **args):
        return self.call(**args).approvals.get()


@pytest.fixture
def desk(operator):
    return Desk(operator)


@pytest.fixture
def people(operator):
    """Two operators in finance, and one outside it."""
    finance = Group.objects.create(name="finance")
    users = [ensure_user(name, "operator", actor=SYSTEM) for name in ("first", "second", "outsider")]
    finance.user_set.add(*users[:2])
    return finance, *users
