from typing import Any

from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from console.agents.defined import patterns
from console.agents.defined.graph_parts import GraphParts
from console.agents.provider import provider_model
from console.config.schema.definition import ResolvedDefinition
from console.memory.tools import recall_memories, save_memories
from console.models import McpServer, Provider
from console.protocol.keys import INITIAL_RULE, MEMBER
from console.protocol.values import digest
from console.tools.built_in import BUILT_IN, BUILT_IN_RISKS
from console.tools.core import CORE_TOOLS
from console.tools.mcp import pool
from console.tools.mcp.tools import tools_by_server


def dependency_digest(definition: dict[str, Any]) -> str:
    """Digest what the graph depends on outside its definition, such as a server's tools.

    The graph must be rebuilt when this changes.
    """
    names = {name for each in (definition, *definition["team"].values()) for name in each["mcp_servers"]}
    servers = McpServer.objects.filter(name__in=names).defer("listing")
    listings = [
        (connection.server.connection, connection.listing_digest)
        for connection in map(pool.connection_to, servers)
    ]
    providers = Provider.objects.values_list("name", "base_url", "api_key", "model_names")
    return digest(listings, list(providers))


def build(definition: dict[str, Any]) -> Pregel:
    return _build_graph(ResolvedDefinition.model_validate(definition), top_level=True)


def _build_graph(definition: ResolvedDefinition, *, top_level: bool) -> Pregel:
    members = {
        name: _build_graph(definition.team[name], top_level=False).with_config(metadata={MEMBER: name})
        for name in definition.members
    }
    member_tools = patterns.member_tools(definition, members) if definition.pattern == "supervisor" else []
    parts = GraphParts(
        definition,
        large=provider_model(definition.provider, definition.model),
        small=provider_model(definition.provider, definition.small_model or definition.model),
        groups=_tool_groups(definition, member_tools),
        members=members,
        remembers=top_level and definition.memory.enabled,
    )
    return patterns.BY_NAME[definition.pattern](parts)


def _tool_groups(definition: ResolvedDefinition, member_tools: list[BaseTool]) -> dict[str, list[BaseTool]]:
    built_in = [
        BUILT_IN[name].model_copy(update={"metadata": {INITIAL_RULE: {"risk": BUILT_IN_RISKS[name]}}})
        for name in dict.fromkeys(definition.built_in_tools)
    ]
    servers = McpServer.objects.in_bulk(definition.mcp_servers, field_name="name")
    if missing := [name for name in definition.mcp_servers if name not in servers]:
        raise LookupError(f"The MCP server “{missing[0]}” has been removed.")
    local_tools = (*CORE_TOOLS, recall_memories, save_memories, *built_in, *member_tools)
    remote = tools_by_server(
        [servers[name] for name in definition.mcp_servers],
        {"final_answer", *(tool.name for tool in local_tools)},
    )
    groups = {"Team": member_tools, "Built in": built_in} | {
        f"Server {name}": tools for name, tools in remote.items()
    }
    return {name: tools for name, tools in groups.items() if tools}
