from typing import Any

from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from console.agents.defined import patterns
from console.agents.defined.kit import Kit
from console.agents.provider import model_at
from console.models import McpServer, Provider
from console.policy.definition import Resolved
from console.policy.values import digest
from console.tools.built_in import BUILT_IN, BUILT_IN_RISKS
from console.tools.context import FIRST_RULE, MEMBER
from console.tools.mcp import pool
from console.tools.mcp.tools import tools_of
from console.tools.memory import recall_memories, save_memories
from console.tools.own import OWN_TOOLS


def stamp(definition: dict[str, Any]) -> str:
    """Changes when something outside the definition, such as a server's tools, calls for a new graph."""
    names = {name for each in (definition, *definition["team"].values()) for name in each["mcp_servers"]}
    servers = McpServer.objects.filter(name__in=names).defer("listing")
    listings = [(one.server.connection, one.listing_digest) for one in map(pool.connection_to, servers)]
    providers = Provider.objects.values_list("name", "base_url", "api_key", "model_names")
    return digest(listings, list(providers))


def build(definition: dict[str, Any]) -> Pregel:
    return _graph(Resolved.model_validate(definition), alone=True)


def _graph(definition: Resolved, *, alone: bool) -> Pregel:
    members = {
        name: _graph(definition.team[name], alone=False).with_config(metadata={MEMBER: name})
        for name in definition.members
    }
    asks = patterns.member_tools(definition, members) if definition.pattern == "supervisor" else []
    kit = Kit(
        definition,
        large=model_at(definition.provider, definition.model),
        small=model_at(definition.provider, definition.small_model or definition.model),
        groups=_tool_groups(definition, asks),
        members=members,
        remembers=alone and definition.memory.enabled,
    )
    return patterns.BY_NAME[definition.pattern](kit)


def _tool_groups(definition: Resolved, asks: list[BaseTool]) -> dict[str, list[BaseTool]]:
    built_in = [
        BUILT_IN[name].model_copy(update={"metadata": {FIRST_RULE: {"risk": BUILT_IN_RISKS[name]}}})
        for name in dict.fromkeys(definition.built_in_tools)
    ]
    servers = McpServer.objects.in_bulk(definition.mcp_servers, field_name="name")
    if missing := [name for name in definition.mcp_servers if name not in servers]:
        raise LookupError(f"The MCP server “{missing[0]}” has been removed.")
    ours = (*OWN_TOOLS, recall_memories, save_memories, *built_in, *asks)
    remote = tools_of(
        [servers[name] for name in definition.mcp_servers], {"final_answer", *(tool.name for tool in ours)}
    )
    groups = {"Team": asks, "Built in": built_in} | {
        f"Server {name}": tools for name, tools in remote.items()
    }
    return {name: tools for name, tools in groups.items() if tools}
