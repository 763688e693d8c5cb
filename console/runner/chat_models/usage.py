"""What an attempt at a model call used, in the units that providers bill."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks, add_usage

from ...protocol.providers import OPENAI_FORMAT, Api, Endpoint, ModelKind, Usage
from ...protocol.values import mask_secrets
from .replies import estimate_tokens, readable
from .wire import Wire, usage_report

_INPUT = ("prompt_tokens", "input_tokens", "prompt_eval_count", "promptTokenCount", "toolUsePromptTokenCount")
_OUTPUT = ("completion_tokens", "output_tokens", "eval_count", "candidatesTokenCount", "thoughtsTokenCount")
# These bill a request that searches once, however many queries it makes.
_BILLED_BY_PROMPT = ("gemini-1", "gemini-2")


def usage_of(
    endpoint: Endpoint,
    wire: Wire,
    chunks: Sequence[AIMessageChunk],
    reply: BaseMessage | None,
    estimated_input: int,
) -> Usage:
    """`reply` is None if the attempt failed after these chunks."""
    written = reply or add_ai_message_chunks(*chunks)
    # Of an Anthropic stream, LangChain keeps neither the cache's lifetimes nor the searches.
    from_wire = endpoint.kind != ModelKind.CHAT or endpoint.api == Api.ANTHROPIC
    if reports := wire.usage_reports() if from_wire else []:
        counts = _on_the_wire(reports)
    else:
        counts = _in_the_message(endpoint, written, chunks) | _searches(endpoint, written)
    if endpoint.api == Api.GEMINI:  # Earlier releases of its integration leave out what its tools add.
        counts["input_tokens"] = max(counts["input_tokens"], _sum(wire.usage_reports(), *_INPUT))
    facts = written.response_metadata
    named = reports[-1].get("model") if reports else facts.get("model_name")
    model = mask_secrets(str(named or ""))[:200]
    cut_off = endpoint.api == Api.ANTHROPIC and chunks and not facts.get("stop_reason")
    if (counts["input_tokens"] or counts["output_tokens"]) and not cut_off:
        return Usage(**counts, estimated=False, response_model=model)
    output = 0 if endpoint.kind == ModelKind.EMBEDDINGS else estimate_tokens([readable(written)])
    counts |= {"input_tokens": counts["input_tokens"] or estimated_input, "output_tokens": output}
    return Usage(**counts, estimated=True, response_model=model)


def usage_in(documents: list[dict[str, Any]], estimate: Usage) -> Usage:
    """For a reply that no LangChain client has read. `documents` are its body, or its stream's events."""
    report: dict[str, Any] = {}
    for document in documents:
        inner = document.get("response")  # In an event of the Responses API.
        report |= usage_report(inner if isinstance(inner, dict) else document)
    counts = _on_the_wire([report])
    sent = [report.get("prompt_tokens_details"), report.get("input_tokens_details")]
    counts["cached_tokens"] += _sum(sent, "cached_tokens")
    counts["audio_input_tokens"] = _sum(sent, "audio_tokens")
    counts["audio_output_tokens"] = _sum([report.get("completion_tokens_details")], "audio_tokens")
    model = mask_secrets(str(report.get("model") or ""))[:200]
    is_given = counts["input_tokens"] or counts["output_tokens"]
    return (
        Usage(**counts, estimated=False, response_model=model)
        if is_given
        else replace(estimate, response_model=model)
    )


def _sum(reports: Sequence[Any], *keys: str) -> int:
    values = (report.get(key) for report in reports if isinstance(report, Mapping) for key in keys)
    return min(sum(value for value in values if isinstance(value, int) and value > 0), 2**31 - 1)


def _on_the_wire(reports: list[dict[str, Any]]) -> dict[str, int]:
    """A batch of texts may take several requests. Anthropic counts cached tokens apart from the others."""
    read, written = "cache_read_input_tokens", "cache_creation_input_tokens"
    return {
        "input_tokens": _sum(reports, *_INPUT, read, written) or _sum(reports, "total_tokens"),
        "output_tokens": _sum(reports, *_OUTPUT),
        "cached_tokens": _sum(reports, read, "cachedContentTokenCount"),
        "cache_write_tokens": _sum(reports, written),
        "cache_write_1h_tokens": _sum(
            [each.get("cache_creation") for each in reports], "ephemeral_1h_input_tokens"
        ),
        "web_searches": _sum([each.get("server_tool_use") for each in reports], "web_search_requests"),
    }


def _in_the_message(
    endpoint: Endpoint, message: BaseMessage, chunks: Sequence[AIMessageChunk]
) -> dict[str, int]:
    reports = [chunk.usage_metadata for chunk in chunks if chunk.usage_metadata]
    total: Any = getattr(message, "usage_metadata", None) or reduce(add_usage, reports, None) or {}
    # Some servers put running totals in every chunk, each with the whole prompt, and LangChain adds them up.
    # Google's integrations turn those into differences, and the prompt grows when the model searches.
    differences = endpoint.api == Api.GEMINI or endpoint.api.startswith("google")
    if sum(bool(report["input_tokens"]) for report in reports) > 1 and not differences:
        total = reports[-1]
        if isinstance(message, AIMessage):
            message.usage_metadata = total
    sent, received = [total.get("input_token_details")], [total.get("output_token_details")]
    by_lifetime = _sum(sent, "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    return {
        "input_tokens": _sum([total], "input_tokens"),
        "output_tokens": _sum([total], "output_tokens"),
        "cached_tokens": _sum(sent, "cache_read", "priority_cache_read", "flex_cache_read"),
        "cache_write_tokens": by_lifetime or _sum(sent, "cache_creation"),
        "cache_write_1h_tokens": _sum(sent, "ephemeral_1h_input_tokens"),
        "audio_input_tokens": _sum(sent, "audio"),
        "audio_output_tokens": _sum(received, "audio"),
    }


def _searches(endpoint: Endpoint, message: BaseMessage) -> dict[str, int]:
    if grounding := message.response_metadata.get("grounding_metadata"):
        queries = len({query for query in grounding.get("web_search_queries") or () if query})
        once = endpoint.model.removeprefix("models/").startswith(_BILLED_BY_PROMPT)
        return {"web_searches": min(queries, 1) if once else queries}
    has_blocks = isinstance(message.content, list) or "tool_outputs" in message.additional_kwargs
    if not (has_blocks and endpoint.api in OPENAI_FORMAT):
        return {}
    calls: list[Any] = [block for block in message.content_blocks if block["type"] == "server_tool_call"]
    # Opening a page that was found, or looking inside it, is free.
    paid = [call["name"] for call in calls if call["args"].get("type", "search") == "search"]
    return {"web_searches": paid.count("web_search"), "file_searches": paid.count("file_search")}
