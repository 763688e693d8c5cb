"""The review of a new project's tools, and the export of rules."""

import re

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from langchain_core.tools import StructuredTool

from console.actions.agents.catalog import register_agent
from console.actions.agents.touches import record_touch
from console.autonomy.queries.review import tools_to_review
from console.autonomy.rules.suggesting import Evidence, suggest
from console.models import Agent, ArgumentRule, Call, Task, Thread, ToolRule
from console.protocol.records import GraphContents, Source, ToolDefinition, TouchRecord
from console.queries.argument_rules import rules_of
from console.runner.loading.tool_definitions import define

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}
SEARCH, REFUND = ToolDefinition("Search the web.", SCHEMA), ToolDefinition("Refund an order.", SCHEMA)


def load(agent, **tools):
    register_agent(agent, Agent.Source.GRAPHS, "", GraphContents(tools=tools, nodes=["mail"]))


def classes():
    return {f"{rule.agent}.{rule.name}": rule.risk for rule in ToolRule.objects.filter(kind="tool")}


def selected(page):
    return dict(re.findall(r'name="(class-[\w-]+)" value="(\w+)" checked', page.content.decode()))


@pytest.mark.parametrize(
    ("name", "facts", "risk"),
    [
        ("web_search", {"description": "Searches the web."}, "read"),
        *(
            (name, {}, "risky")
            for name in ("search_replace", "unsubscribe_from_list", "increment_view_count")
        ),
        ("getRefund", {}, "read"),
        ("think_tool", {"runs": 3}, "read"),
        ("tavily_search", {"description": "A search engine.", "writes": ["POST api.tavily.com"]}, "write"),
        ("list_files", {"writes": ["run ls"]}, "risky"),
        ("get_or_create_user", {}, "risky"),
        ("search_and_replace", {}, "risky"),
        ("check_out", {}, "risky"),
        ("get_rid", {"description": "Deletes the order."}, "risky"),
        ("refund", {"runs": 50}, "risky"),
        ("ResearchComplete", {"runs": 1}, "write"),
        ("ResearchComplete", {"runs": 1, "is_opaque": True}, "risky"),
        ("tree", {"hints": {"read_only": True}}, "read"),
        ("delete_all", {"hints": {"read_only": True}}, "risky"),
        ("get_all", {"hints": {"destructive": True}}, "risky"),
        ("get_all", {"hints": {"read_only": False}}, "risky"),
        ("search", {"classes_elsewhere": ["read", "forbidden"]}, "forbidden"),
    ],
)
def test_a_suggestion_follows_the_evidence_and_asks_when_in_doubt(name, facts, risk):
    nothing = {
        "description": "",
        "hints": {},
        "writes": [],
        "runs": 0,
        "is_opaque": False,
        "classes_elsewhere": [],
    }
    assert suggest(Evidence(name, **nothing | facts)).risk == risk


@pytest.mark.parametrize(
    "metadata",
    [{"readOnlyHint": True, "title": None}, {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}],
)
def test_an_mcp_servers_hints_are_shown_and_class_nothing(admin_client, metadata):
    load(
        "desk",
        tree=define(
            StructuredTool.from_function(lambda: "", name="tree", description="A tree.", metadata=metadata)
        ),
    )
    assert "only reads" in admin_client.get("/admin/review/").content.decode()
    assert classes() == {"desk.tree": ""}


def test_the_suggestions_are_accepted_together_and_a_shared_tool_once(admin_client):
    load("desk", search=SEARCH, refund=REFUND, write_todos=ToolDefinition("Plan.", SCHEMA, state_only=True))
    load("shop", search=SEARCH)
    load("attic", search=ToolDefinition("Search, and forget.", SCHEMA))
    record_touch(
        Agent.objects.get(name="attic").pk, TouchRecord(Source.TOOL, "search", "run rm", writes=True)
    )

    page = admin_client.get("/admin/review/")
    assert len(selected(page)) == 3
    assert "run rm" in page.content.decode()
    assert admin_client.post("/admin/review/accept/", selected(page)).status_code == 200
    assert classes() == {
        **{"desk.search": "read", "shop.search": "read", "attic.search": "risky"},
        **{"desk.refund": "risky", "desk.write_todos": ""},
    }
    assert "No tool waits for a class." in admin_client.get("/admin/review/").content.decode()
    load("late", search=SEARCH)
    assert [(tool.suggestion.risk, len(tool.classed)) for tool in tools_to_review()] == [("read", 2)]


def test_a_tool_that_only_other_tools_call_needs_no_class_until_it_is_called_directly(
    admin_client, admin_user
):
    def call(agent, *, covered):
        owner = {"agent": Agent.objects.get(name=agent), "requester": admin_user}
        task = Task.objects.create(thread=Thread.objects.create(**owner), number=1, input={}, **owner)
        Call.objects.create(task=task, kind="tool", name="inner", status="done", covered=covered)

    load("desk", search=SEARCH, inner=SEARCH)
    load("shop", inner=SEARCH)
    call("desk", covered=True)
    call("shop", covered=False)
    assert "desk has 1 unclassed tool<" in admin_client.get("/admin/").text
    page = admin_client.get("/admin/review/")
    assert [str(rule) for rule in page.context["covered"]] == ["desk: inner"]
    assert "Only other tools have called these" in page.text
    assert admin_client.post("/admin/review/accept/", selected(page)).status_code == 200
    assert classes() == {"desk.search": "read", "desk.inner": "", "shop.inner": "write"}
    assert tools_to_review() == []
    assert "desk has" not in admin_client.get("/admin/").text

    call("desk", covered=False)
    assert [tool.first.name for tool in tools_to_review()] == ["inner"]
    assert "desk has 1 unclassed tool<" in admin_client.get("/admin/").text


@pytest.mark.parametrize("change", [{"risk": "forbidden"}, {"description": "Now it deletes."}])
def test_nothing_is_accepted_if_a_tool_has_changed_meanwhile(admin_client, change):
    load("desk", search=SEARCH, refund=REFUND)
    form = selected(admin_client.get("/admin/review/"))
    ToolRule.objects.filter(name="search").update(**change)
    before = classes()
    response = admin_client.post("/admin/review/accept/", form)
    assert (response.status_code, classes()) == (409, before)


def test_a_removed_tool_leaves_the_lists_and_keeps_its_class_for_its_return(admin_client):
    def listed():
        return [
            tool["name"]
            for tool in admin_client.get("/api/v1/tools/").json()["results"]
            if tool["kind"] == "tool"
        ]

    load("desk", search=SEARCH, refund=REFUND, wipe=REFUND)
    ToolRule.objects.filter(name="wipe").update(risk="forbidden")
    load("desk", search=SEARCH)
    assert listed() == [tool.first.name for tool in tools_to_review()] == ["search"]
    assert "refund" not in admin_client.get("/admin/console/toolrule/").content.decode()
    load("desk", search=SEARCH, wipe=REFUND)
    assert (listed(), classes()["desk.wipe"]) == (["search", "wipe"], "forbidden")


def test_exported_rules_apply_to_the_same_effect(admin_client, tmp_path):
    def state():
        columns = ("agent", "kind", "name", "risk", "timeout", "idempotent", "max_calls", "cache_seconds")
        return [*ToolRule.objects.values_list(*columns)], [rules_of(tool) for tool in ToolRule.objects.all()]

    load("no", **{"POST a.example: #1": SEARCH, "1.10": SEARCH, "退款": REFUND, "plain": SEARCH})
    ToolRule.objects.filter(name="1.10").update(risk="read", cache_seconds=60, timeout=1.5, max_calls=0)
    ToolRule.objects.exclude(name__in=["1.10", "plain"]).update(risk="risky", idempotent=True)
    tool = ToolRule.objects.get(name="退款")
    tool.argument_rules.create(when="1 <= amount <= 40", effect="run", spot_check=10)
    tool.argument_rules.create(
        position=1, approvals=2, group=Group.objects.create(name="yes"), not_requester=True
    )
    before = state()
    (tmp_path / "rules.yaml").write_bytes(admin_client.get("/api/v1/tools/export/").content)

    ArgumentRule.objects.all().delete()
    Group.objects.filter(name="yes").delete()
    ToolRule.objects.update(risk="", timeout=None, idempotent=False, max_calls=None, cache_seconds=None)
    call_command("apply", tmp_path / "rules.yaml")
    assert state() == before
