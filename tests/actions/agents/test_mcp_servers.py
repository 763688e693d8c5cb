"""What the console keeps of MCP servers' tools and health."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.actions.agents.catalog import register_contents, register_tool
from console.actions.agents.mcp_servers import record_probe
from console.actions.configuration import configure
from console.models import Agent, McpServer, ToolRule, Worker
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.records import GraphContents, ToolDefinition
from console.queries.access import SYSTEM
from console.queries.rule_evaluation import evaluate_rules


@pytest.fixture
def clerk(db):
    return Agent.objects.create(name="clerk")


def found(agent, name, server="records"):
    return register_tool(
        agent, name, ToolDefinition("Wipes.", {MCP_SOURCE_KEY: [server, "wipe"]}, remote=True)
    )


@pytest.mark.parametrize(("before", "after"), [("forbidden", "forbidden"), ("read", "")])
def test_a_tool_that_a_clash_renames_inherits_no_class_but_forbidden(clerk, before, after):
    configure(found(clerk, "wipe"), {"risk": before}, actor=SYSTEM)
    assert (found(clerk, "records__wipe").risk, found(clerk, "other__wipe", "other").risk) == (after, after)


def test_a_tool_that_was_forbidden_before_it_was_seen_is_so_under_any_name(clerk):
    clerk.rules.create(name="wipe", risk="forbidden")
    rule = found(clerk, "records__wipe")
    assert rule.risk == "forbidden"
    configure(rule, {"risk": "write"}, actor=SYSTEM)
    assert found(clerk, "records__wipe").risk == "write"


def test_a_tool_that_was_forbidden_during_a_clash_stays_so_afterwards(clerk):
    configure(found(clerk, "wipe"), {"risk": "write"}, actor=SYSTEM)
    configure(found(clerk, "records__wipe"), {"risk": "forbidden"}, actor=SYSTEM)
    assert found(clerk, "wipe").risk == "forbidden"


def test_a_renamed_tool_keeps_its_rules_on_arguments(clerk):
    old = found(clerk, "wipe")
    old.argument_rules.create(when="count > 5", effect="refuse")
    old.argument_rules.create(effect="run", position=1)
    new = found(clerk, "records__wipe")
    assert [evaluate_rules(new, {"count": count}).risk for count in (6, 5)] == ["forbidden", "risky"]
    assert old.argument_rules.count() == 2


@pytest.mark.parametrize("successor", ["host:1:bbbb", "host:2:bbbb"])
def test_only_a_running_workers_own_probe_says_connected(client, admin, successor):
    server = McpServer.objects.create(name="records")
    Worker.objects.create(name="host:1:aaaa", concurrency=1, started_at=timezone.now() - timedelta(hours=1))
    record_probe(server, "host:1", {"tools": []}, 1)
    client.force_login(admin)
    assert "Connected" in client.get("/admin/mcp/").text
    Worker.objects.update(stopped=True)
    Worker.objects.create(name=successor, concurrency=1)
    assert "Connected" not in client.get("/admin/mcp/").text


def test_a_tool_is_forbidden_by_its_own_name_after_a_clash_has_renamed_it(clerk):
    renamed = [found(clerk, f"{server}__wipe", server) for server in ("records", "other")]
    configure(ToolRule(agent=clerk, name="wipe"), {"risk": "forbidden"}, actor=SYSTEM)
    assert [ToolRule.objects.get(pk=rule.pk).risk for rule in renamed] == ["forbidden"] * 2


def test_a_ban_outlasts_a_change_of_server_and_reaches_a_rule_that_was_stored_without_it(clerk):
    configure(found(clerk, "wipe"), {"risk": "forbidden"}, actor=SYSTEM)
    found(clerk, "wipe", "other")
    rule = found(clerk, "records__wipe")
    assert rule.risk == "forbidden"
    clerk.rules.filter(pk=rule.pk).update(risk="")
    tools = {rule.name: ToolDefinition(rule.description, rule.schema, remote=True)}
    register_contents(clerk, GraphContents(tools=tools), None, in_service=False)
    assert clerk.rules.get(pk=rule.pk).risk == "forbidden"
