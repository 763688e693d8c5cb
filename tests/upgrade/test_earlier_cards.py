"""Tools and pending approvals from before causes had codes."""

from importlib import import_module

from django.apps import apps

from console.actions.agents.catalog import register_contents
from console.models import Approval, Task
from console.protocol.records import GraphContents
from console.queries.grants import remember_choices
from tests.harness.desk import SCHEMA

MIGRATION = import_module("console.migrations.0031_earlier_tools_and_cards")


def test_a_tool_that_left_the_code_earlier_leaves_the_lists_unless_a_call_may_have_found_it(desk):
    agent = desk.tool.agent
    agent.rules.create(name="gone", schema=SCHEMA)
    agent.rules.create(name="applied", risk="forbidden")
    Task.objects.get().calls.create(kind="tool", name="refund", key="a")
    MIGRATION.mark_discovered(apps, None)
    register_contents(agent, GraphContents(), None, in_service=True)
    assert {rule.name for rule in agent.rules.present()} == {"refund", "applied"}


def test_a_waiting_card_offers_to_remember_unless_it_warns_of_a_repeat(desk, operator):
    routine, repeat = desk.approval(amount=1), desk.approval(amount=2)
    warning = "The agent's code has changed, so it may repeat itself. This very action was already performed."
    Approval.objects.update(cause=None)
    Approval.objects.filter(pk=repeat.pk).update(reason=f"{warning} {repeat.reason}")
    import_module("console.migrations.0025_grants_and_causes").mark_repeats(apps, None)
    MIGRATION.code_routine_causes(apps, None)
    assert remember_choices(Approval.objects.all(), operator) == {routine.pk: ["task", "thread"]}
    assert Approval.objects.get(pk=repeat.pk).repeat == "same"
