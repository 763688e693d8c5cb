"""One request to a server: its questions for a person, its failures, and its result as text."""

import asyncio
import json
import warnings
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from console.protocol.doubt import describe_error, leaves_doubt
from console.protocol.values import mask_secrets, to_masked_json
from console.tools.mcp.connection import Connection, Unreachable
from console.tools.mcp.refusals import CredentialsRefused, raising_if_refused

warnings.filterwarnings("ignore", "`langchain.mcp` is in beta")  # pyproject.toml bounds its version.

RESOURCES, PROMPTS = "resources/read", "prompts/get"
# The SDK generates these errors itself, with the same codes as a server's errors.
_UNREADABLE_PREFIXES = ("Failed to parse ", "Unexpected content type", "server answered a request with 202")
_BAD_STATUS = "Server returned an error response"


async def call(connection: Connection, tool: dict[str, Any], args: dict[str, Any]) -> str:
    """Call a tool, given its entry in the listing. Raise `ConnectionError` if the outcome is unknown."""
    try:
        client = await connection.client()
    except Unreachable as error:
        raise ToolException(str(error)) from None
    name = tool["name"]
    if name in (RESOURCES, PROMPTS):
        request = _read_resource if name == RESOURCES else _get_prompt
        return await _with_error_handling(connection, client, lambda: request(connection, client, args))
    if _signature(tool) not in map(_signature, (connection.listing or {}).get("tools", ())):
        raise ToolException(f"The server has changed or withdrawn {name}, so it was not called.")
    result = await _with_error_handling(
        connection, client, lambda: _call_with_elicitation(connection, client, name, args)
    )
    text = "\n".join(map(_as_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise ToolException(text or "The tool reported an error, and gave no reason.")
    return text


def _signature(tool: dict[str, Any]) -> list[Any]:
    """Return what the tool's class was assigned on: its name, description and schema.

    The schema's own description is blanked, because LangChain copies the tool's into a rule's schema.
    """
    schema = {"properties": {}, **tool["inputSchema"], "description": ""}
    return [tool["name"], mask_secrets(description_of(tool)), to_masked_json(schema)]


def description_of(tool: dict[str, Any]) -> str:
    return tool.get("description") or tool.get("title") or tool["name"]


async def _with_error_handling(
    connection: Connection, client: Any, request: Callable[[], Awaitable[Any]]
) -> Any:
    server_errors = connection.server_errors
    try:
        async with (
            connection.call_lock or nullcontext(),
            raising_if_refused("tools/call", RESOURCES, PROMPTS),
        ):
            return await request()
    except CredentialsRefused as refusal:
        cause = await connection.after_refusal(client, refusal)
    except (GraphInterrupt, ToolException):
        raise
    except Exception as error:
        cause = describe_error(error)
        if "Session terminated" in str(error):  # A restarted server rejected the request.
            await connection.drop(client)
        elif leaves_doubt(error) or not client.is_connected():
            await connection.drop(client)
            lost = f"The connection to the MCP server “{connection.server}” was lost during the call."
            raise ConnectionError(lost) from error
        elif _is_unanswered(error, server_error=connection.server_errors > server_errors):
            unreadable = f"The MCP server “{connection.server}” gave no answer that can be read. {cause}"
            raise ConnectionError(unreadable) from error
    raise ToolException(cause)


def _is_unanswered(error: Exception, *, server_error: bool) -> bool:
    """Whether the SDK raised the error itself, in place of a response that may have been a success."""
    if type(error).__name__ != "MCPError":
        return not isinstance(error, NotImplementedError)  # The server asked for what we do not offer.
    return str(error).startswith(_UNREADABLE_PREFIXES) or (server_error and str(error) == _BAD_STATUS)


async def _call_with_elicitation(connection: Connection, client: Any, name: str, args: dict[str, Any]) -> Any:
    """Call the tool. If the server asks a question, cancel the call, and repeat it once answered."""
    from langchain.mcp import elicitation
    from mcp.types import ElicitRequest, ElicitResult

    loop = asyncio.get_running_loop()
    # Older servers ask through the connection, outside this call's context, so their questions come by queue.
    questions: asyncio.Queue[tuple[Any, asyncio.Future[Any]]] = asyncio.Queue()

    async def on_question(params: Any) -> Any:
        questions.put_nowait((params, answer := loop.create_future()))
        return await answer

    connection.question_handlers.append(on_question)
    calling = asyncio.ensure_future(elicitation._call_tool_with_interrupts(client, name, args))
    listening, answer = asyncio.ensure_future(questions.get()), None
    try:
        while True:
            await asyncio.wait([calling, listening], return_when=asyncio.FIRST_COMPLETED)
            if calling.done():
                return calling.result()
            params, answer = listening.result()
            request = elicitation._describe_request("question", ElicitRequest(params=params))
            resume_value = interrupt({"type": "mcp_elicitation", "tool_name": name, "requests": [request]})
            answer.set_result(ElicitResult(**resume_value["responses"]["question"]))
            listening = asyncio.ensure_future(questions.get())
    finally:
        connection.question_handlers.remove(on_question)
        listening.cancel()
        # Cancel the call first: a server that is only told "no answer" might continue without one.
        calling.cancel()
        await asyncio.wait([calling])
        if answer and not answer.done():
            answer.set_exception(RuntimeError("A person is being asked. The call will be made again."))


async def _read_resource(connection: Connection, client: Any, args: dict[str, Any]) -> str:
    if not args.get("uri"):
        return _format_listing(connection, "resources", "uri", "uriTemplate", "name", "description")
    return "\n".join(map(_as_text, await client.read_resource(args["uri"])))


async def _get_prompt(connection: Connection, client: Any, args: dict[str, Any]) -> str:
    if not args.get("name"):
        return _format_listing(connection, "prompts", "name", "description", "arguments")
    prompt = await client.get_prompt(args["name"], args.get("arguments"))
    return "\n".join(f"{message.role}: {_as_text(message.content)}" for message in prompt.messages)


def _format_listing(connection: Connection, kind: str, *keys: str) -> str:
    items = (connection.listing or {})[kind]
    return json.dumps([{key: item[key] for key in keys if key in item} for item in items], ensure_ascii=False)


def _as_text(block: Any) -> str:
    """Return a block's text, or a placeholder for other content, since a tool message holds only text."""
    block = getattr(block, "resource", block)
    if isinstance(text := getattr(block, "text", None), str):
        return text
    return f"[{getattr(block, 'mime_type', None) or 'data'} {getattr(block, 'uri', '')}".strip() + "]"
