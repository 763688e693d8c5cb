"""The demo shop as an MCP server."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from langchain_core.tools import StructuredTool, ToolException

from console.demo.shop.knowledge import search_knowledge
from console.demo.shop.tools import SHOP_TOOLS, lookup_order


def shop_server() -> FastMCP:
    server = FastMCP("demo-shop")
    for tool in (*SHOP_TOOLS, search_knowledge):
        assert isinstance(tool, StructuredTool)
        assert tool.func
        read_only = tool.name in (lookup_order.name, search_knowledge.name)
        server.tool(_with_tool_errors(tool.func), annotations={"readOnlyHint": read_only})
    return server


def _with_tool_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(**args: Any) -> Any:
        try:
            return function(**args)
        except ToolException as refusal:
            raise ToolError(str(refusal)) from None

    return call
