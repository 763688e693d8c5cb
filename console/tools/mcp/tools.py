"""A server's listing as LangChain tools."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.tools import BaseTool, ToolException

from console.models import McpServer
from console.policy.mcp import tool_names
from console.tools.context import REMOTE
from console.tools.mcp import calls, pool
from console.tools.mcp.connection import Unreachable, submit

_TEXT = {"type": "string"}
_READERS: dict[str, dict[str, Any]] = {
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
    """As this process last saw it, or else as any did: an outage fails a server's calls, not its agents."""
    connection = pool.connection_to(server)
    if connection.listing is None:
        try:
            submit(connection.client()).result()
        except Unreachable:
            if server.listing is None:
                raise
    return connection.listing or server.listing or {}


def offered(listing: dict[str, Any]) -> list[dict[str, Any]]:
    return [*listing.get("tools", ()), *(reader for kind, reader in _READERS.items() if listing.get(kind))]


def tools_of(servers: Sequence[McpServer], taken: Collection[str]) -> dict[str, list[BaseTool]]:
    """By server."""
    listed = {(server.name, one["name"]): one for server in servers for one in offered(listing_of(server))}
    found: dict[str, list[BaseTool]] = {}
    for (server, own_name), name in tool_names(listed, taken).items():
        one = listed[server, own_name]
        tool = McpTool(
            name=name,
            description=calls.description_of(one),
            args_schema={"properties": {}} | one["inputSchema"],
            metadata={REMOTE: [server, own_name]},
            server=server,
            listed=one,
        )
        found.setdefault(server, []).append(tool)
    return found
