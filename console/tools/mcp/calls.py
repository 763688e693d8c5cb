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

from console.policy.doubt import describe, leaves_doubt
from console.policy.values import plain, shown
from console.tools.mcp.connection import Connection, Unreachable

warnings.filterwarnings("ignore", "`langchain.mcp` is in beta")  # pyproject.toml bounds its version.

RESOURCES, PROMPTS = "resources/read", "prompts/get"
# The SDK makes these errors up, with the codes that a server's own would have.
_UNREADABLE = ("Failed to parse ", "Unexpected content type", "server answered a request with 202")
_BAD_STATUS = "Server returned an error response"


async def call(connection: Connection, tool: dict[str, Any], args: dict[str, Any]) -> str:
    """`tool` is as it was listed. Raises `ConnectionError` if the call may have taken effect."""
    try:
        client = await connection.client()
    except Unreachable as error:
        raise ToolException(str(error)) from None
    name = tool["name"]
    if name in (RESOURCES, PROMPTS):
        request = _resource if name == RESOURCES else _prompt
        return await _guarded(connection, client, lambda: request(connection, client, args))
    if _terms(tool) not in map(_terms, (connection.listing or {}).get("tools", ())):
        raise ToolException(f"The server has changed or withdrawn {name}, so it was not called.")
    result = await _guarded(connection, client, lambda: _ask_and_call(connection, client, name, args))
    text = "\n".join(map(_as_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise ToolException(text or "The tool reported an error, and gave no reason.")
    return text


def _terms(tool: dict[str, Any]) -> list[Any]:
    """What its class was given for. LangChain copies the description into a rule's schema."""
    schema = {"properties": {}, **tool["inputSchema"], "description": ""}
    return [tool["name"], shown(description_of(tool)), plain(schema)]


def description_of(tool: dict[str, Any]) -> str:
    return tool.get("description") or tool.get("title") or tool["name"]


async def _guarded(connection: Connection, client: Any, request: Callable[[], Awaitable[Any]]) -> Any:
    server_errors = connection.server_errors
    try:
        async with connection.one_at_a_time or nullcontext():
            return await request()
    except (GraphInterrupt, ToolException):
        raise
    except Exception as error:
        cause = describe(error)
        if "Session terminated" in str(error):  # A restarted server turned the request away.
            await connection.drop(client)
        elif leaves_doubt(error) or not client.is_connected():
            await connection.drop(client)
            lost = f"The connection to the MCP server “{connection.server}” was lost during the call."
            raise ConnectionError(lost) from error
        elif _unanswered(error, server_error=connection.server_errors > server_errors):
            unread = f"The MCP server “{connection.server}” gave no answer that can be read. {cause}"
            raise ConnectionError(unread) from error
    raise ToolException(cause)


def _unanswered(error: Exception, *, server_error: bool) -> bool:
    """Whether the error is the SDK's own, in place of an answer that may have been a success."""
    if type(error).__name__ != "MCPError":
        return not isinstance(error, NotImplementedError)  # The server asked for what we do not offer.
    return str(error).startswith(_UNREADABLE) or (server_error and str(error) == _BAD_STATUS)


async def _ask_and_call(connection: Connection, client: Any, name: str, args: dict[str, Any]) -> Any:
    """A question pauses the task, so the call is given up, and made again with the answer."""
    from langchain.mcp import elicitation
    from mcp.types import ElicitRequest, ElicitResult

    loop = asyncio.get_running_loop()
    # Older servers ask through the connection, outside this call's context, so their questions come by queue.
    questions: asyncio.Queue[tuple[Any, asyncio.Future[Any]]] = asyncio.Queue()

    async def asker(params: Any) -> Any:
        questions.put_nowait((params, answer := loop.create_future()))
        return await answer

    connection.askers.append(asker)
    calling = asyncio.ensure_future(elicitation._call_tool_with_interrupts(client, name, args))
    listening, answer = asyncio.ensure_future(questions.get()), None
    try:
        while True:
            await asyncio.wait([calling, listening], return_when=asyncio.FIRST_COMPLETED)
            if calling.done():
                return calling.result()
            params, answer = listening.result()
            request = elicitation._describe_request("question", ElicitRequest(params=params))
            given = interrupt({"type": "mcp_elicitation", "tool_name": name, "requests": [request]})
            answer.set_result(ElicitResult(**given["responses"]["question"]))
            listening = asyncio.ensure_future(questions.get())
    finally:
        connection.askers.remove(asker)
        listening.cancel()
        # Cancelled first: a server that merely heard "no answer" might go on without one.
        calling.cancel()
        await asyncio.wait([calling])
        if answer and not answer.done():
            answer.set_exception(RuntimeError("A person is being asked. The call will be made again."))


async def _resource(connection: Connection, client: Any, args: dict[str, Any]) -> str:
    if not args.get("uri"):
        return _catalogue(connection, "resources", "uri", "uriTemplate", "name", "description")
    return "\n".join(map(_as_text, await client.read_resource(args["uri"])))


async def _prompt(connection: Connection, client: Any, args: dict[str, Any]) -> str:
    if not args.get("name"):
        return _catalogue(connection, "prompts", "name", "description", "arguments")
    prompt = await client.get_prompt(args["name"], args.get("arguments"))
    return "\n".join(f"{message.role}: {_as_text(message.content)}" for message in prompt.messages)


def _catalogue(connection: Connection, kind: str, *keys: str) -> str:
    items = (connection.listing or {})[kind]
    return json.dumps([{key: item[key] for key in keys if key in item} for item in items], ensure_ascii=False)


def _as_text(block: Any) -> str:
    """A tool's message can hold only text, so anything else is named."""
    block = getattr(block, "resource", block)
    if isinstance(text := getattr(block, "text", None), str):
        return text
    return f"[{getattr(block, 'mime_type', None) or 'data'} {getattr(block, 'uri', '')}".strip() + "]"
