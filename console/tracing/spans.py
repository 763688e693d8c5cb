"""Converts a task's events to OpenTelemetry spans (GenAI conventions). The trace id is the task's id."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from opentelemetry.sdk import resources, trace
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from console.models import Call, Event, Task
from console.models.tally import EPOCH
from console.policy.lifecycle import ENDED
from console.policy.previews import with_previews
from console.policy.redaction import Redactor
from console.protocol.providers import ModelKind
from console.protocol.values import as_text, digest

END_EVENT_KINDS = [f"task.{status}" for status in ENDED]
MAX_PROMPT_MESSAGES = 20
MAX_TEXT_LENGTH = 2000
_SCOPE = InstrumentationScope("agentops-console")
_ERROR_OUTCOMES = ("failed", "in_doubt")
_OPERATIONS: dict[str, str] = {ModelKind.COMPLETION: "text_completion", ModelKind.EMBEDDINGS: "embeddings"}
# By the name of LangChain's package, where the conventions have another.
_PROVIDER_NAMES = {
    "aws": "aws.bedrock",
    "azure_ai": "azure.ai.inference",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistralai": "mistral_ai",
}


@dataclass
class _EventGroup:
    """The events of one span: a node, a call, an approval or the task itself."""

    events: list[Event] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return self.events[-1].outcome


def build_spans(task: Task, last_seq: int, redact: Redactor | None) -> Iterator[trace.ReadableSpan]:
    """Yield the spans of the run that ends at `last_seq`. A retry adds a second root span to the trace.

    Text content is included only if `redact` is given.
    """
    previous_end = (
        task.events.filter(kind__in=END_EVENT_KINDS, seq__lt=last_seq).values_list("seq", flat=True).last()
    )
    groups: dict[tuple[str, Any], _EventGroup] = {}
    for event in task.events.filter(seq__gt=previous_end or 0, seq__lte=last_seq):
        group = groups.setdefault(_span_key(event), _EventGroup())
        group.events.append(event)
        group.facts |= event.data
    rows = task.calls.select_related("provider").defer("result", "args", "value")
    calls = {call.pk: call for call in rows}
    parents = {call.key: ("tool", call.pk) for call in calls.values()}
    parents |= {place: (subject, place) for subject, place in groups if subject == "node"}

    def context(key: tuple[str, Any]) -> SpanContext:
        # Span ids are deterministic, so that a receiver can drop duplicates.
        span_id = int(digest(str(task.pk), last_seq, *key)[:16], 16)
        return SpanContext(task.pk.int, span_id, False, TraceFlags(TraceFlags.SAMPLED))

    for key, group in groups.items():
        subject, call = key[0], calls.get(group.facts.get("call", 0))
        parent = parents.get(group.facts.get("inside") or (call.place if call else ""))
        name, attributes = _name_and_attributes(subject, group, task, call)
        if redact:
            attributes |= _content_attributes(subject, group, call, redact)
        status = Status()
        if group.outcome in _ERROR_OUTCOMES:
            attributes["error.type"] = _error_type(subject, group, call)
            error = group.facts.get("error") or group.facts.get("detail")
            error = group.facts.get("result") if error is True else error
            status = Status(StatusCode.ERROR, _redacted_text(error, redact) if redact and error else None)
        yield trace.ReadableSpan(
            name,
            context(key),
            None if subject == "task" else context(parent if parent and parent in groups else ("task", "")),
            _resource(),
            {name: value for name, value in attributes.items() if value not in (None, "")},
            [trace.Event(event.kind, timestamp=_nanoseconds(event.at)) for event in group.events[1:-1][:128]],
            kind=SpanKind.CLIENT if subject == "model" else SpanKind.INTERNAL,
            status=status,
            start_time=_nanoseconds(min(event.at for event in group.events)),
            end_time=_nanoseconds(max(event.at for event in group.events)),
            instrumentation_scope=_SCOPE,
        )


def _span_key(event: Event) -> tuple[str, Any]:
    subject = event.kind.partition(".")[0]
    id_field = {"node": "place", "model": "call", "tool": "call", "approval": "approval"}.get(subject)
    return (subject, event.data[id_field]) if id_field else ("task", "")


def _name_and_attributes(
    subject: str, group: _EventGroup, task: Task, call: Call | None
) -> tuple[str, dict[str, Any]]:
    facts = group.facts
    common = {"gen_ai.conversation.id": str(task.thread_id), "agentops.outcome": group.outcome}
    if subject == "node":
        return f"node {facts['node']}", common
    if subject == "approval":
        return f"approval {facts.get('tool') or facts.get('kind', '')}".strip(), common
    if subject == "tool":
        return f"execute_tool {facts['tool']}", common | {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": facts["tool"],
            "gen_ai.tool.call.id": call and call.tool_call_id,
            "agentops.risk": facts.get("risk"),
            "agentops.verdict": facts.get("verdict"),
        }
    if subject == "model":
        operation = _OPERATIONS.get(facts.get("operation", ""), "chat")
        api = facts.get("api") or ("openai" if call and call.provider else "unknown")
        return f"{operation} {facts['model']}", common | {
            "gen_ai.operation.name": operation,
            # The conventions ask for the API's flavour.
            "gen_ai.provider.name": _PROVIDER_NAMES.get(api, api),
            "gen_ai.request.model": facts["model"],
            "gen_ai.response.model": facts.get("response_model"),
            "gen_ai.usage.input_tokens": facts.get("input_tokens"),
            "gen_ai.usage.output_tokens": facts.get("output_tokens"),
            "gen_ai.usage.cache_read.input_tokens": facts.get("cached_tokens"),
            "gen_ai.usage.cache_creation.input_tokens": facts.get("cache_write_tokens"),
            "agentops.provider": call and call.provider and call.provider.name,
            "agentops.cost": None if facts.get("cost") is None else float(facts["cost"]),
        }
    return f"invoke_agent {task.agent}", common | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": task.agent.name,
        "gen_ai.agent.version": task.version and str(task.version.number),
        "agentops.task.id": str(task.pk),
        "agentops.task.mode": task.mode,
    }


def _error_type(subject: str, group: _EventGroup, call: Call | None) -> str:
    if subject == "task":
        return group.facts.get("stop_reason", "_OTHER")
    return (call and call.error_type.replace(":", ".")) or group.outcome


def _content_attributes(
    subject: str, group: _EventGroup, call: Call | None, redact: Redactor
) -> dict[str, Any]:
    facts = group.facts
    if subject == "tool":
        keys = {"args": "gen_ai.tool.call.arguments", "result": "gen_ai.tool.call.result"}
        return {name: _redacted_text(facts[key], redact) for key, name in keys.items() if key in facts}
    if subject != "model" or call is None:
        return {}
    messages = {
        "input": [_format_message(each, redact) for each in call.prompt_messages(MAX_PROMPT_MESSAGES)]
    }
    if reply := facts.get("reply"):
        reason = "tool_call" if reply.get("tool_calls") else "stop"
        messages["output"] = [_format_message(reply, redact) | {"finish_reason": reason}]
    return {
        f"gen_ai.{direction}.messages": json.dumps(each, ensure_ascii=False)
        for direction, each in messages.items()
    }


def _format_message(message: dict[str, Any], redact: Redactor) -> dict[str, Any]:
    parts, text = [], _redacted_text(message.get("content") or "", redact)
    if "tool_call_id" in message:
        parts.append({"type": "tool_call_response", "id": message["tool_call_id"], "response": text})
    elif text:
        parts.append({"type": "text", "content": text})
    for tool_call in message.get("tool_calls", ()):
        arguments = _redacted_text(tool_call["args"], redact)
        parts.append(
            {"type": "tool_call", "id": tool_call["id"], "name": tool_call["name"], "arguments": arguments}
        )
    return {"role": message.get("role", "assistant"), "parts": parts}


def _redacted_text(value: Any, redact: Redactor) -> str:
    """Redact before truncating, since half a credit card number would not be recognised."""
    return as_text(redact(with_previews(value)))[:MAX_TEXT_LENGTH]


def _nanoseconds(at: datetime) -> int:
    return (at - EPOCH) // timedelta(microseconds=1) * 1000


@cache
def _resource() -> resources.Resource:
    ours = resources.Resource({resources.SERVICE_NAME: "agentops"})
    return ours.merge(resources.OTELResourceDetector().detect())
