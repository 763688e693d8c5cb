"""Carries what some providers need sent back, and ChatOpenAI drops: reasoning text and thought signatures."""

import json
from typing import Any

from langchain_core.messages import BaseMessage

REASONING = "reasoning_content"
# By the call's position; JSON text, which survives merging of chunks.
_SIGNATURES = "tool_call_extra_content"


def patch_model(model: Any, *, send_back: bool) -> None:
    """Patch one copy of a ChatOpenAI, made for one request."""
    convert_chunk, create_result = model._convert_chunk_to_generation_chunk, model._create_chat_result
    get_payload = model._get_request_payload
    streamed_calls: list[Any] = []

    def chunk_with_extras(chunk: dict[str, Any], *args: Any) -> Any:
        converted = convert_chunk(chunk, *args)
        for choice in (chunk.get("choices") or [])[:1] if converted else ():
            _keep(choice.get("delta") or {}, converted.message, streamed_calls)
        return converted

    def result_with_extras(response: Any, *args: Any) -> Any:
        result = create_result(response, *args)
        if isinstance(response, dict) or any(map(_has_extras, response.choices or ())):
            wire = response if isinstance(response, dict) else response.model_dump(warnings=False)
            for choice, generation in zip(wire["choices"], result.generations, strict=False):
                _keep(choice["message"], generation.message, [])
        return result

    def payload_with_extras(messages: Any, **options: Any) -> Any:
        payload = get_payload(messages, **options)
        if send_back and len(payload.get("messages", ())) == len(messages):
            for wire, message in zip(payload["messages"], messages, strict=True):
                _restore(wire, message.additional_kwargs)
        return payload

    vars(model).update(
        _convert_chunk_to_generation_chunk=chunk_with_extras,
        _create_chat_result=result_with_extras,
        _get_request_payload=payload_with_extras,
    )


def _has_extras(choice: Any) -> bool:
    parts = (choice.message, *(getattr(choice.message, "tool_calls", None) or ()))
    return any(getattr(part, "model_extra", True) for part in parts)


def _keep(wire: dict[str, Any], message: BaseMessage, calls: list[Any]) -> None:
    if isinstance(wire.get(REASONING), str):
        message.additional_kwargs.setdefault(REASONING, wire[REASONING])
    for call in wire.get("tool_calls") or ():
        # A signature may follow its call in a delta of its own, without an index.
        if (call.get("function") or {}).get("name"):
            calls.append(call.get("index"))
        position = (
            calls.index(call["index"]) if call.get("index") and call["index"] in calls else len(calls) - 1
        )
        if call.get("extra_content"):
            message.additional_kwargs.setdefault(_SIGNATURES, {})[str(position)] = json.dumps(
                call["extra_content"]
            )


def _restore(wire: dict[str, Any], kept: dict[str, Any]) -> None:
    if REASONING in kept and wire.get("role") == "assistant":
        wire.setdefault(REASONING, kept[REASONING])
    for position, call in enumerate(wire.get("tool_calls") or ()):
        if signature := kept.get(_SIGNATURES, {}).get(str(position)):
            call["extra_content"] = json.JSONDecoder().raw_decode(signature)[0]  # It may have come twice.
