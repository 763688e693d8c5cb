"""Reads the requests and replies of the model APIs, for a call that no LangChain client makes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...protocol.providers import Api, ModelKind
from ...protocol.values import as_list

_CHAT, _COMPLETION, _EMBEDDINGS = ModelKind.CHAT, ModelKind.COMPLETION, ModelKind.EMBEDDINGS
_GEMINI = (
    r"(?:/v1\w*)?/(?:(?:projects|publishers|locations)/[^/]+/)*(?:tunedM|m)odels/(?P<model>[^/:]+)(?::|%3A)"
)
# What follows a client's base URL, the API, the kind of model, and the keys of which a body has one.
_OPERATIONS: list[tuple[str, Api, ModelKind | None, tuple[str, ...]]] = [
    ("/chat/completions", Api.OPENAI, _CHAT, ("messages",)),
    ("/responses(?:/compact)?", Api.OPENAI, _CHAT, ("input", "prompt")),
    ("/responses/input_tokens", Api.OPENAI, None, ("input",)),
    ("/moderations", Api.OPENAI, None, ("input",)),
    ("/completions", Api.OPENAI, _COMPLETION, ("prompt",)),
    ("/api/embed(?:dings)?", Api.OLLAMA, _EMBEDDINGS, ("input", "prompt")),
    ("/embeddings", Api.OPENAI, _EMBEDDINGS, ("input",)),
    ("/v1/messages", Api.ANTHROPIC, _CHAT, ("messages",)),
    ("/v1/messages/count_tokens", Api.ANTHROPIC, None, ("messages",)),
    (f"{_GEMINI}(?:streamR|r)awPredict", Api.ANTHROPIC, _CHAT, ("anthropic_version",)),
    (f"{_GEMINI}(?:streamG|g)enerateContent", Api.GEMINI, _CHAT, ("contents",)),
    (f"{_GEMINI}(?:embedContent|batchEmbedContents)", Api.GEMINI, _EMBEDDINGS, ("content", "requests")),
    (f"{_GEMINI}countTokens", Api.GEMINI, None, ("contents", "generateContentRequest")),
    ("/api/chat", Api.OLLAMA, _CHAT, ("messages",)),
    ("/api/generate", Api.OLLAMA, _COMPLETION, ("prompt",)),
]
_PATHS = [re.compile(f"{path}$") for path, *_ in _OPERATIONS]
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)/")
_PROMPTS = ("messages", "contents", "input", "prompt", "requests", "content")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_NESTED = ("choices", "candidates", "output", "message", "delta", "content_block", "content", "parts")
_LAST_EVENTS = ("response.completed", "response.incomplete")
_ROLES = {"model": "assistant"}


@dataclass(frozen=True)
class Operation:
    api: Api
    kind: ModelKind | None  # None if it costs nothing, like counting tokens.
    model: str
    base_path: str


def is_model_path(path: str) -> bool:
    return any(pattern.search(path) for pattern in _PATHS)


def operation_of(path: str, body: dict[str, Any]) -> Operation | None:
    """Other services have paths such as /v1/messages too, but name no model."""
    for pattern, (_, api, kind, keys) in zip(_PATHS, _OPERATIONS, strict=True):
        if (match := pattern.search(path)) and any(key in body for key in keys):
            deployment = _DEPLOYMENT.search(path)
            model = match.groupdict().get("model") or (deployment and deployment[1]) or body.get("model")
            if isinstance(model, str):
                return Operation(Api.AZURE if deployment else api, kind, model, path[: match.start()])
    return None


def prompt_of(body: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return each message's role and content."""
    system = body.get("system") or body.get("instructions") or body.get("systemInstruction")
    given = as_list(next((body[key] for key in _PROMPTS if key in body), []))
    if given and isinstance(given[0], int):  # The tokens of one text.
        given = [given]
    messages = [(_role(each), _content(each)) for each in given]
    return [("system", _content(system))] * bool(system) + [
        (_ROLES.get(role, role), text) for role, text in messages
    ]


def _role(message: Any) -> str:
    """The Responses API has items without a role: what the model has done, and answers to that."""
    fields = message if isinstance(message, dict) else {}
    is_models = "type" in fields and not str(fields["type"]).endswith(("_output", "_response"))
    return str(fields.get("role", "assistant" if is_models else "user"))


def _content(message: Any) -> Any:
    match message:
        case str():
            return message
        case {"tool_calls": calls} if calls:
            return json.dumps({"content": message.get("content"), "tool_calls": calls}, ensure_ascii=False)
        case {"content": content} | {"parts": content}:
            return _content(content or "")
        case [dict(), *_] | dict():
            return [_block(each) for each in as_list(message)]
    return json.dumps(message, ensure_ascii=False)


def _block(block: Any) -> Any:
    match block:
        case {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"inlineData": _} | {"inline_data": _}:
            return {"type": "media", **block}
    return block if isinstance(block, dict) else str(block)


def output_limit(body: dict[str, Any]) -> int:
    limit = next(filter(None, map(body.get, _OUTPUT_LIMITS)), 0)
    return min(limit, 2**31 - 1) if isinstance(limit, int) and limit > 0 else 0


def documents_in(body: bytes) -> list[dict[str, Any]]:
    """Return a whole reply, or each event of a stream."""
    with suppress(ValueError):
        return [each for each in as_list(json.loads(body)) if isinstance(each, dict)]
    found = []
    for line in body.splitlines():
        with suppress(ValueError):
            found.append(json.loads(line.removeprefix(b"data:")))
    return [each for each in found if isinstance(each, dict)]


def response_in(documents: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the Responses API's whole reply, which a stream has in its last event."""
    last = documents[-1] if documents else {}
    return last["response"] if isinstance(last.get("response"), dict) else last


def reply_text(documents: list[dict[str, Any]]) -> str:
    return "".join(text for document in documents for text in _texts(document))


def _texts(part: Any) -> Iterator[str]:
    match part:
        case str():
            yield part
        case {"type": kind, "response": response} if kind in _LAST_EVENTS:
            yield from _texts(response)
        case {"type": str(kind)} if kind.startswith("response."):  # The last event repeats these.
            return
        case dict():
            for key in (*_NESTED, "text", "response"):
                yield from _texts(part.get(key))
        case list():
            for each in part:
                yield from _texts(each)


def tool_calls_in(documents: list[dict[str, Any]]) -> list[Any]:
    """Return the functions that a reply asks for, as LangChain has them."""
    calls: dict[Any, dict[str, Any]] = {}
    for document in documents:
        for key, name, args in _call_pieces(document, None):
            call = calls.setdefault(len(calls) if key is None else key, {"name": "", "args": ""})
            call["name"] = call["name"] or name
            call["args"] += args if isinstance(args, str) else json.dumps(args) if args else ""
    return [
        {"name": each["name"], "args": _arguments(each["args"]), "id": None, "type": "tool_call"}
        for each in calls.values()
        if each["name"]
    ]


def _call_pieces(part: Any, index: Any) -> Iterator[tuple[Any, str, Any]]:
    """Yield a name and arguments, with a key if a stream gives them in pieces."""
    match part:
        case {"type": str(kind)} if kind.startswith("response."):
            yield from _call_pieces(part["response"], None) if kind in _LAST_EVENTS else ()
        case {"function": dict(function)}:
            is_piece = "index" in part and isinstance(function.get("arguments", ""), str)
            yield (
                (index, part["index"]) if is_piece else None,
                function.get("name") or "",
                function.get("arguments"),
            )
        case {"type": "function_call", "name": name} | {"functionCall": {"name": name}}:
            yield None, name, part.get("arguments") or part.get("functionCall", {}).get("args")
        case {"type": "tool_use" | "input_json_delta"}:
            yield (
                None if index is None else (index,),
                part.get("name", ""),
                part.get("input") or part.get("partial_json"),
            )
        case dict():
            for key in (*_NESTED, "tool_calls"):
                yield from _call_pieces(part.get(key), part.get("index", index))
        case list():
            for each in part:
                yield from _call_pieces(each, index)


def _arguments(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text or "{}"), dict):
            return parsed
    return {"arguments": text}
