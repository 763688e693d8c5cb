"""Reading prompts and replies: their stored form, their size, and the flaws that LangChain hides."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatResult

from ...protocol.providers import OPENAI_FORMAT, Api
from ...protocol.records import LastMessage
from ...protocol.values import as_list, digest, mask_secrets, sanitize_value, to_masked_json

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_MEDIA = (
    *("image", "image_url", "input_image", "audio", "input_audio", "video"),
    *("file", "input_file", "document", "media"),
)
_MEDIA_TOKENS = 500
# In the words of OpenAI, Anthropic, Gemini, Bedrock, Mistral and Ollama.
_END_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_TRUNCATION_REASONS: dict[str, Any] = dict.fromkeys(
    ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    "length",
) | dict.fromkeys(
    (
        *("content_filter", "content_filtered", "refusal", "guardrail_intervened"),
        *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
    ),
    "content_filter",
)


def readable(message: BaseMessage) -> dict[str, Any]:
    data = {
        "role": getattr(message, "role", _ROLES.get(message.type, message.type)),
        "content": message.content,
    }
    if calls := getattr(message, "tool_calls", None):
        data["tool_calls"] = [{key: call[key] for key in ("id", "name", "args")} for call in calls]
    extras = {
        "tool_call_id": getattr(message, "tool_call_id", None),
        "name": message.name,
        "reasoning": message.additional_kwargs.get("reasoning_content"),
    }
    return to_masked_json(data | {key: value for key, value in extras.items() if value})


def _is_media(block: Any) -> bool:
    match block:
        case {"type": "document", "source": {"type": "text" | "content"}}:
            return False
        case {"type": kind}:
            return kind in _MEDIA or (kind == "text-plain" and "base64" in block)
        case {"image": _} | {"document": _} | {"video": _}:  # Bedrock's.
            return True
    return False


def estimate_tokens(messages: list[dict[str, Any]], tools: Any = None) -> int:
    """Estimate four bytes a token. A real tokenizer would have to be downloaded, and fits only some models."""
    media, text = 0, [tools] if tools else []
    for message in messages:
        blocks = as_list(message["content"])
        words = [block for block in blocks if not _is_media(block)]
        media += len(blocks) - len(words)
        text += [words, message.get("tool_calls", "")]
    return len(json.dumps(text, ensure_ascii=False, default=str).encode()) // 4 + media * _MEDIA_TOKENS


def malformed_call(reply: BaseMessage, chunks: Sequence[AIMessageChunk]) -> str | None:
    """LangChain completes JSON that was cut off: `{"amount":10` might have gone on with `000`."""
    for invalid in getattr(reply, "invalid_tool_calls", ()):
        return f"{invalid['name']}: {str(invalid['args'])[:200]}"
    if reply.response_metadata.get("finish_reason") == "MALFORMED_FUNCTION_CALL":
        return "Gemini could not read the call"
    match reply.content:
        # Anthropic completes it itself, in a reply that is not streamed.
        case [*_, {"type": "tool_use", "name": name}] if not chunks and _truncation_reason(reply) == "length":
            return f"{name}: the reply ended inside it"
    with_calls = [chunk for chunk in chunks if chunk.tool_call_chunks]
    for raw in add_ai_message_chunks(*with_calls).tool_call_chunks if with_calls else ():
        cut_before_arguments = not raw["args"] and (
            not _has_ending(reply) or _truncation_reason(reply) == "length"
        )
        try:
            json.loads("" if cut_before_arguments else raw["args"] or "{}", strict=False)
        except ValueError:
            return f"{raw['name']}: {str(raw['args'])[:200]}"
    return None


def _truncation_reason(reply: BaseMessage) -> Literal["length", "content_filter"] | None:
    """Return why the provider ended the reply before the model did, if so."""
    facts = reply.response_metadata
    details = facts.get("incomplete_details")
    said = [
        *(facts.get(key) for key in _END_KEYS),
        details.get("reason") if isinstance(details, dict) else None,
    ]
    return next(
        (
            _TRUNCATION_REASONS[end]
            for end in (str(each).lower() for each in said)
            if end in _TRUNCATION_REASONS
        ),
        None,
    )


def _has_ending(reply: BaseMessage) -> bool:
    return any(map(reply.response_metadata.get, (*_END_KEYS, "status", "done")))


def stream_ended_early(api: str, reply: BaseMessage, chunks: Sequence[AIMessageChunk]) -> bool:
    """A proxy may close a stream cleanly halfway. Only for the APIs that we know is the end sure to be marked."""
    if api in OPENAI_FORMAT and any(each.usage_metadata for each in chunks[-2:]):
        return False
    blocked = (reply.response_metadata.get("prompt_feedback") or {}).get("block_reason")  # By Gemini.
    return api in tuple(Api) and not (_has_ending(reply) or blocked)


def normalize_result(result: ChatResult, prompt: Sequence[BaseMessage], call_key: str) -> ChatResult:
    """Return the result with storable text, and with ids that no other message or tool call of the prompt has."""
    result = sanitize_value(result)
    message_ids = {message.id for message in prompt}
    used = {call["id"] for message in prompt for call in getattr(message, "tool_calls", ())}
    for index, generation in enumerate(result.generations):
        reply = generation.message
        if reply.id in message_ids:  # LangGraph would take it for an edit of the earlier message.
            reply.id = f"reply_{digest(call_key, index)}"
        for number, call in enumerate(getattr(reply, "tool_calls", ())):
            if not call["id"] or call["id"] in used:
                call["id"] = f"call_{digest(call_key, index, number)[:24]}"
            used.add(call["id"])
    return result


def as_chunk(message: BaseMessage) -> AIMessageChunk:
    fields = {name: value for name, value in message if name != "type"}
    return AIMessageChunk(**fields, chunk_position="last")


def summary(message: BaseMessage) -> LastMessage:
    """Return what the worker needs of a message to tell how a task has ended."""
    kind = "ai" if isinstance(message, AIMessage) else message.type
    text, name = mask_secrets(message.text), mask_secrets(message.name or "")
    return LastMessage(
        kind, text, name, getattr(message, "status", "") == "error", _truncation_reason(message)
    )


def last_message(output: Any) -> BaseMessage | None:
    match output:
        case (
            {"messages": [*_, BaseMessage() as last]} | [*_, BaseMessage() as last] | (BaseMessage() as last)
        ):
            return last
        case {"messages": [*_, {"content": str(text), "role": "tool"}]}:
            return ToolMessage(text, tool_call_id="")
        case {"messages": [*_, {"role": "user"}]}:
            return None
        case str(text) | {"messages": [*_, {"content": str(text)}]}:
            return AIMessage(text)
    messages = getattr(output, "messages", None)
    return last_message(messages) if isinstance(messages, list) else None
