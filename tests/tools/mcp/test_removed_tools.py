import pytest

from console.actions.agents.catalog import register_contents
from console.actions.agents.definitions import define_agent
from console.actions.agents.versions import put_in_service, roll_back_to
from console.models import McpServer, ToolRule
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.records import GraphContents, ToolDefinition
from console.queries.access import SYSTEM
from tests.harness import wait_for
from tests.harness.caller import page_text

_PRESENT = """
    SELECT r.name, risk FROM console_toolrule r JOIN console_agent a ON a.id = agent_id
    WHERE a.name = %s AND kind = 'tool' AND presence != 'removed'"""


@pytest.mark.slow
def test_a_tool_goes_with_its_server_or_its_listing_and_comes_back_with_its_class(scene):
    name, stack = f"shifting-{scene.key}", scene.stack

    def change(server, has, lacks, **keys):
        stack.apply({"mcp_servers": {name: {"url": stack.archive_url, **server}}, "agents": {name: keys}})

        def settled():
            tools = dict(stack.query(_PRESENT, [name]))
            return has <= tools.keys() and lacks.isdisjoint(tools) and tools

        return wait_for(settled)

    first = {"prompt": "Keep.", "mcp_servers": [name], "built_in_tools": ["web_search"]}
    change({}, {"find", "erase", "web_search"}, set(), **first, tools={"erase": "forbidden"})
    change({"exclude_tools": ["erase"]}, {"find", "web_search"}, {"erase"})
    change({}, {"erase"}, {"web_search"}, built_in_tools=[])
    change({}, {"web_search"}, {"find", "erase"}, mcp_servers=[], built_in_tools=["web_search"])
    assert change({}, {"erase"}, set(), mcp_servers=[name])["erase"] == "forbidden"


def test_a_removed_tool_is_neither_counted_nor_listed(client, admin, agent):
    client.force_login(admin)
    server = McpServer.objects.create(name="wiki", listing={"tools": [{"name": "find"}]})
    ToolRule.objects.create(agent=agent, name="kept", presence="found")
    ToolRule.objects.create(agent=agent, name="gone", kind="node", replaces="old", presence="removed")
    source = {MCP_SOURCE_KEY: ["wiki", "find"]}
    rule = ToolRule.objects.create(agent=agent, name="find", schema=source, presence="removed")
    assert "clerk Ready L3 automatic 1 of 1 unclassed" in page_text(client.get("/admin/console/agent/"))
    assert f"/toolrule/{rule.pk}/" not in client.get(f"/admin/mcp/{server.pk}/").text


def test_a_drafts_tool_goes_with_the_draft_and_a_rollback_takes_a_tool_away(db):
    def version(*tools, in_service):
        definition = {"prompt": "Keep.", "built_in_tools": list(tools)}
        return define_agent("keeper", definition, actor=SYSTEM, in_service=in_service)

    def listed_after_finding(found, *, in_service):
        tools = {
            name: ToolDefinition(name, {"type": "object"}) for name in found.definition["built_in_tools"]
        }
        register_contents(found.agent, GraphContents(tools=tools), None, in_service=in_service)
        return set(ToolRule.objects.present().values_list("name", flat=True))

    listed_after_finding(first := version("web_search", in_service=True), in_service=True)
    draft = version("run_sql", in_service=False)
    assert listed_after_finding(draft, in_service=False) == {"web_search", "run_sql"}
    assert listed_after_finding(first, in_service=True) == {"web_search", "run_sql"}
    draft = version("read_feed", in_service=False)
    assert listed_after_finding(draft, in_service=False) == {"web_search", "read_feed"}
    put_in_service(draft, actor=SYSTEM)
    assert listed_after_finding(draft, in_service=True) == {"read_feed"}
    roll_back_to(first, actor=SYSTEM)
    assert listed_after_finding(first, in_service=True) == {"web_search"}
    assert listed_after_finding(draft, in_service=False) == {"web_search"}
