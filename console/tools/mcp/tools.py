"""A server's listing as LangChain tools."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.tools import BaseTool, ToolException

from console.models import McpServer
from console.policy.mcp_names import tool_names
from console.protocol.keys import REMOTE
from console.tools.mcp import calls, pool
from console.tools.mcp.connection import Unreachable, submit

_TEXT = {"type": "string"}
_READER_TOOLS: dict[str, dict[str, Any]] = {
    "resources": {
        "name": calls.RESOURCES,
        "description": "Read one of the server's resources. Without a uri, list them.",
        "inputSchema": {"type": "object", "properties": {"uri": _TEXT}},
    },
    "prompts": {
        "name": calls.PROMPTS,
        "description": "Get one of the server's prompts. Without a name, list them.",
        "inputSchema": {
            "type": "object",
            "properties": {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": _TEXT}},
        },
    },
}


class McpTool(BaseTool):
    server: str
    listed: dict[str, Any]

    def _run(self, /, **args: Any) -> str:
        return self._start(args).result()

    async def _arun(self, /, **args: Any) -> str:
        return await asyncio.wrap_future(self._start(args))

    def _start(self, args: dict[str, Any]) -> Any:
        if (connection := pool.current(self.server)) is None:
            raise ToolException(f"The MCP server “{self.server}” has been removed.")
        return submit(calls.call(connection, self.listed, args))


def listing_of(server: McpServer) -> dict[str, Any]:
    """Return this process's listing, or else the stored one, so an outage fails calls but not agents."""
    connection = pool.connection_to(server)
    if connection.listing is None:
        try:
            submit(connection.client()).result()
        except Unreachable:
            if server.listing is None:
                raise
    return connection.listing or server.listing or {}


def offered_tools(listing: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        *listing.get("tools", ()),
        *(reader for kind, reader in _READER_TOOLS.items() if listing.get(kind)),
    ]


def tools_by_server(servers: Sequence[McpServer], taken: Collection[str]) -> dict[str, list[BaseTool]]:
    """Return the servers' tools, by server name."""
    listed = {
        (server.name, entry["name"]): entry
        for server in servers
        for entry in offered_tools(listing_of(server))
    }
    found: dict[str, list[BaseTool]] = {}
    for (server, remote_name), name in tool_names(listed, taken).items():
        entry = listed[server, remote_name]
        tool = McpTool(
            name=name,
            description=calls.description_of(entry),
            args_schema={"properties": {}} | entry["inputSchema"],
            metadata={
                REMOTE: [server, remote_name],
                "mcp": {"tool": {"annotations": entry.get("annotations")}},
            },
            server=server,
            listed=entry,
        )
        found.setdefault(server, []).append(tool)
    return found
