"""What a LangChain tool says of itself: its description, its schema and the marks in its metadata."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_function

from ...protocol.keys import INITIAL_RULE, MCP_SOURCE_KEY, PERSONAL, REMOTE
from ...protocol.records import ToolDefinition
from ...protocol.values import mask_secrets, to_masked_json
from .tool_schemas import FactoryValues, factory_values_unchanged, schema_of

_defined: dict[int, tuple[Any, ToolDefinition, FactoryValues]] = {}


def define(tool: BaseTool) -> ToolDefinition:
    """Describe a tool. Cached while the tool lives unchanged, since building a schema takes milliseconds."""
    signature = (tool.description, tool.args_schema, tool.metadata)
    if (known := _defined.get(id(tool))) is None:
        weakref.finalize(tool, _defined.pop, id(tool), None)
    if (
        known is None
        or known[0] != signature
        or isinstance(tool.args_schema, dict)
        or not factory_values_unchanged(known[2])
    ):
        made: FactoryValues = []
        known = _defined[id(tool)] = (signature, _define(tool, made), made)
    return known[1]


def _define(tool: BaseTool, made: FactoryValues) -> ToolDefinition:
    schema: Any = {"type": "object"}
    with suppress(Exception):  # An argument of a type that JSON cannot describe.
        declared = tool.tool_call_schema
        schema = declared if isinstance(declared, dict) else schema_of(declared, made)
    if isinstance(tool, Tool) and not tool.args_schema:  # It takes one text, which models know by this name.
        schema = convert_to_openai_function(tool)["parameters"]
    marks = tool.metadata or {}
    if REMOTE in marks:
        schema = schema | {MCP_SOURCE_KEY: marks[REMOTE]}
    first_rule = marks.get(INITIAL_RULE, {})
    return ToolDefinition(
        mask_secrets(tool.description),
        to_masked_json(schema),
        REMOTE in marks,
        first_rule,
        PERSONAL in marks,
        hints=_mcp_hints(marks),
    )


def _mcp_hints(marks: Mapping[str, Any]) -> dict[Any, bool]:
    """`langchain.mcp` nests a tool's annotations, and langchain-mcp-adapters puts them at the top."""
    match marks:
        case {"mcp": {"tool": {"annotations": dict(annotations)}}}:
            marks = annotations
    spellings = {
        "read_only": ("readOnlyHint", "read_only_hint"),
        "destructive": ("destructiveHint", "destructive_hint"),
    }
    return {
        hint: marks[key]
        for hint, keys in spellings.items()
        for key in keys
        if isinstance(marks.get(key), bool)
    }
