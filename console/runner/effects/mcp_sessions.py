"""A tool that a node calls on an MCP session of its own is a call of that tool, on any transport."""

import sys
from collections.abc import Callable
from typing import Any

from ...protocol.messages import ActionAdmission
from ...protocol.records import ToolDefinition
from ...protocol.values import to_masked_json
from ..action_gate import edited_arguments
from ..loops import on_running_loop
from ..outcomes import Redacted
from ..wrapping import wrap
from .callers import Place, find_actor
from .credentials import Credentials
from .direct_calls import Answer, call_for

_DEFINITION = ToolDefinition("A tool of an MCP server, which a node calls itself.", {"type": "object"})


async def _call_tool(
    original: Callable[..., Any],
    session: Any,
    /,
    name: str,
    arguments: Any = None,
    *args: Any,
    **options: Any,
) -> Any:
    async def perform(admission: ActionAdmission) -> Redacted:
        given = arguments if admission.edited_args is None else edited_arguments(arguments or {}, admission)
        result = await original(session, name, given, *args, **options)
        exact = {
            "type": type(result).__name__,
            **result.model_dump(mode="json", by_alias=True, exclude_none=True),
        }
        masked = to_masked_json(credentials.hide(Credentials().in_data(exact)))
        return Redacted(exact, masked, masked.get("content", masked), False, bool(exact.get("isError")))

    caller, credentials = find_actor(), Credentials()
    call = None
    if caller and caller.place != Place.TOOL:
        call = call_for(caller, name, lambda: credentials.in_data(arguments or {}), _DEFINITION, credentials)
    elif caller and caller.call and not caller.call.name.endswith(name):  # An adapter's tool is that tool.
        caller.note(f"MCP tool {name}", writes=True)
    if not call:
        return await original(session, name, arguments, *args, **options)
    result = await call.wait_for(call.begin(perform, on_running_loop()))
    if isinstance(result, Answer):
        result = {"type": "CallToolResult", "content": [{"type": "text", "text": result.message}]}
    fields = {key: value for key, value in result.items() if key != "type"}
    return getattr(sys.modules["mcp"].types, result["type"]).model_validate(fields)


def install(module: Any) -> None:
    wrap(module.ClientSession, "call_tool", _call_tool)
