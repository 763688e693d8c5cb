"""OpenAI's approval step for MCP tools, as LangChain's messages carry it."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.outputs import ChatResult

from ...protocol.values import as_list
from .offers import server_name

_REQUEST, _RESPONSE = "mcp_approval_request", "mcp_approval_response"


@dataclass(frozen=True)
class Asked:
    id: str
    server: str
    tool: str
    arguments: Any

    def is_unexpected(self, tools: list[Any]) -> bool:
        """Whether the graph has told the provider not to ask about this, and so has no code that answers."""
        wish = next(tool for tool in tools if _server_of(tool) == self.server).get("require_approval")
        never = wish.get("never") or {} if isinstance(wish, dict) else None
        return wish == "never" or bool(never and self.tool in never.get("tool_names", [self.tool]))


def requiring_approval(tools: list[Any], servers: Collection[str]) -> list[Any]:
    return [tool | {"require_approval": "always"} if _server_of(tool) in servers else tool for tool in tools]


def asked_in(message: BaseMessage) -> list[Asked]:
    found = []
    for block in _blocks(message, _REQUEST):
        arguments = block.get("arguments")
        with suppress(TypeError, ValueError):
            arguments = json.loads(arguments)  # type: ignore[arg-type]
        found.append(
            Asked(block["id"], server_name(block.get("server_label")), block.get("name", ""), arguments)
        )
    return found


def granted_in(messages: Sequence[BaseMessage]) -> list[Asked]:
    """Return what is approved since the model's last reply, and so runs with this request.

    Only its id is known if the provider keeps the conversation.
    """
    newest = takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages))
    ids = [
        each["approval_request_id"]
        for one in newest
        for each in _blocks(one, _RESPONSE)
        if each.get("approve")
    ]
    asked = {each.id: each for message in (messages if ids else ()) for each in asked_in(message)}
    return [asked.get(one) or Asked(one, "", "", None) for one in ids]


def answer(request_id: str) -> dict[str, Any]:
    return {"type": _RESPONSE, "approval_request_id": request_id, "approve": True}


def denied(messages: Sequence[BaseMessage], request_id: str, reason: str) -> list[BaseMessage]:
    def changed(block: Any) -> Any:
        is_answer = (
            _inner(block).get("type") == _RESPONSE and _inner(block)["approval_request_id"] == request_id
        )
        return answer(request_id) | {"approve": False, "reason": reason} if is_answer else block

    return [
        each.model_copy(update={"content": [*map(changed, each.content)]})
        if _blocks(each, _RESPONSE)
        else each
        for each in messages
    ]


def with_answers(items: list[Any], messages: Sequence[BaseMessage], added: int) -> list[Any]:
    """Return a raw request's `input` as the messages have it now. The last `added` of them are not in it yet."""
    answers = {each["approval_request_id"]: each for one in messages for each in _blocks(one, _RESPONSE)}
    for message in messages[len(messages) - added :]:
        items = [*items, *message.additional_kwargs.get("tool_outputs", message.content)]
    return [
        answers.get(each["approval_request_id"], each) if _inner(each).get("type") == _RESPONSE else each
        for each in items
    ]


def merged_items(outputs: list[list[Any]]) -> list[Any]:
    """Return the output that the graph would have got, had the provider not asked."""
    *earlier, last = outputs
    done = [each for output in earlier for each in output if _inner(each).get("type") != _REQUEST]
    return [*map(_unlinked, done + last)]


def merged(results: list[ChatResult]) -> ChatResult:
    def blocks(content: Any) -> list[Any]:
        return [
            {"type": "text", "text": each} if isinstance(each, str) else each
            for each in as_list(content)
            if each
        ]

    replies: list[Any] = [result.generations[0].message for result in results]
    last = replies[-1]
    last.content = merged_items([blocks(each.content) for each in replies])
    if outputs := merged_items([each.additional_kwargs.get("tool_outputs", []) for each in replies]):
        last.additional_kwargs["tool_outputs"] = outputs
    last.tool_calls = [call for each in replies for call in each.tool_calls]
    last.usage_metadata = reduce(add_usage, (each.usage_metadata for each in replies))
    return results[-1]


def _unlinked(block: dict[str, Any]) -> dict[str, Any]:
    """The provider would look for that request in a later prompt."""
    block = {key: value for key, value in block.items() if key not in ("approval_request_id", "index")}
    return block | {"extras": _unlinked(block["extras"])} if isinstance(block.get("extras"), dict) else block


def _server_of(tool: Any) -> str:
    return server_name(tool["server_label"]) if isinstance(tool, dict) and "server_label" in tool else ""


def _blocks(message: BaseMessage, kind: str) -> list[dict[str, Any]]:
    blocks = map(_inner, [*as_list(message.content), *message.additional_kwargs.get("tool_outputs", ())])
    return [block for block in blocks if block.get("type") == kind]


def _inner(block: Any) -> dict[str, Any]:
    if not isinstance(block, dict):
        return {}
    return _inner(block.get("value")) if block.get("type") == "non_standard" else block
