"""Turns a graph's own `interrupt()` into approvals, and the decisions on them into its resume value."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import TextChoices

from console.policy.causes import in_english
from console.protocol.causes import Cause, because
from console.protocol.values import as_text


class Decision(TextChoices):
    APPROVE = "approve"
    EDIT = "edit"
    REJECT = "reject"
    RESPOND = "respond"


class Shape(TextChoices):
    """Who asks, which decides the form of the answer."""

    GATE = "gate"  # Our own gate; the graph never sees the question.
    VALUE = "value"  # interrupt(anything)
    BREAKPOINT = "breakpoint"  # interrupt_before, interrupt_after, NodeInterrupt
    BATCHED = "batched"  # HumanInTheLoopMiddleware
    PER_CALL = "per_call"  # HumanInTheLoopMiddleware(interrupt_mode="per_call")
    INBOX = "inbox"  # Agent Inbox's HumanInterrupt
    ELICITATION = "elicit"  # An MCP server's, in langchain.mcp's format.
    BUDGET = "budget"  # The console asks to extend a task's budget.
    HAND_OVER = "hand_over"  # interrupt({"type": "hand_over", "reason": ...})
    GIVE_UP = "give_up"  # interrupt({"type": "give_up", "reason": ...})


ANY_DECISION: list[str] = list(Decision.values)
YES_OR_NO: list[str] = [Decision.APPROVE, Decision.REJECT]
_INBOX_FLAGS = {
    "allow_accept": "approve",
    "allow_edit": "edit",
    "allow_ignore": "reject",
    "allow_respond": "respond",
}


@dataclass(frozen=True)
class ApprovalRequest:
    decisions: list[str]
    tool: str = ""
    args: Any = None
    description: str = ""
    schema: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    shape: Shape
    requests: list[ApprovalRequest]


@dataclass(frozen=True)
class Answer:
    decision: str
    tool: str = ""
    args: Any = None
    message: str = ""
    value: Any = None


def parse_interrupt(value: Any, schema: dict[str, Any] | None = None) -> Question:
    match value:
        case {"type": "hand_over" | "give_up" as shape}:
            return Question(Shape(shape), [ApprovalRequest([], description=str(value.get("reason", "")))])
        case {"type": "mcp_elicitation", "tool_name": str(tool), "requests": [dict(), *_] as requests}:
            return Question(Shape.ELICITATION, [_elicitation_request(tool, request) for request in requests])
        case {"type": "tool_approval", "name": str(name), "args": dict(args)}:
            request = ApprovalRequest(
                _allowed_decisions(schema or {}), name, args, str(value.get("description", ""))
            )
            return Question(Shape.PER_CALL, [request])
        case {"action_requests": [_, *_] as requests, "review_configs": list(configs)}:
            parsed = list(map(_batched_request, requests, configs))
            if len(parsed) == len(requests) and all(parsed):
                return Question(Shape.BATCHED, list(filter(None, parsed)))
        case dict() | [_, *_]:
            parsed = list(map(_inbox_request, [value] if isinstance(value, dict) else value))
            if all(parsed):
                return Question(Shape.INBOX, list(filter(None, parsed)))
    decisions: list[str] = [Decision.RESPOND, Decision.APPROVE, Decision.REJECT]
    if schema and schema.get("type") != "boolean":
        decisions.remove(Decision.APPROVE)  # A bare approval answers `true`, which would not fit.
    return Question(Shape.VALUE, [ApprovalRequest(decisions, args=value, schema=schema or {})])


def breakpoint_at(node: str, side: str, value: Any = None, *, editable: bool = False) -> Question:
    decisions: list[str] = [Decision.APPROVE, Decision.EDIT, Decision.REJECT] if editable else YES_OR_NO
    args = {side: node} | ({"value": value} if side == "in" else {})
    description = in_english(describe_breakpoint(args))
    return Question(Shape.BREAKPOINT, [ApprovalRequest(decisions, args=args, description=description)])


def describe_breakpoint(args: dict[str, Any]) -> Cause:
    if "in" in args:
        return because("stopped_in", node=args["in"], value=as_text(args.get("value"))[:2000])
    if "before" in args:
        return because("stops_before", node=args["before"])
    return because("stops_after", node=args["after"])


def describe_budget(*, by_default: bool) -> Cause:
    return because("doubles_defaults" if by_default else "grants_budget") + because("rejecting_ends")


def resume_value(shape: str, answers: list[Answer]) -> Any:
    match shape:
        case Shape.BATCHED:
            return {"decisions": [_middleware_decision(answer) for answer in answers]}
        case Shape.PER_CALL:
            return _middleware_decision(answers[0])
        case Shape.INBOX:
            return [_inbox_response(answer) for answer in answers]
        case Shape.BREAKPOINT:
            return answers[0].args if answers[0].decision == Decision.EDIT else None
        case Shape.ELICITATION:
            return {"responses": {answer.args["key"]: _elicitation_response(answer) for answer in answers}}
    return answers[0].value


def _elicitation_request(tool: str, request: dict[str, Any]) -> ApprovalRequest:
    schema = request.get("requested_schema") or {}
    decisions: list[str] = [Decision.RESPOND, Decision.REJECT] if schema.get("properties") else YES_OR_NO
    args = {"tool": tool} | {key: request[key] for key in ("key", "url") if key in request}
    return ApprovalRequest(decisions, args=args, description=str(request.get("message", "")), schema=schema)


def _elicitation_response(answer: Answer) -> dict[str, Any]:
    if answer.decision == Decision.REJECT:
        return {"action": "decline"}
    return {"action": "accept", "content": None if "url" in answer.args else answer.value or {}}


def _batched_request(request: Any, config: Any) -> ApprovalRequest | None:
    match request, config:
        case {"name": str(name), "args": dict(args)}, {"allowed_decisions": list(allowed)}:
            decisions = [decision for decision in ANY_DECISION if decision in allowed]
            return ApprovalRequest(
                decisions, name, args, str(request.get("description", "")), config.get("args_schema", {})
            )
    return None


def _inbox_request(item: Any) -> ApprovalRequest | None:
    match item:
        case {"action_request": {"action": str(name), "args": dict(args)}, "config": dict(config)}:
            decisions = [decision for flag, decision in _INBOX_FLAGS.items() if config.get(flag)]
            return ApprovalRequest(
                decisions or [Decision.REJECT], name, args, str(item.get("description") or "")
            )
    return None


def _allowed_decisions(schema: dict[str, Any]) -> list[str]:
    """The per-call middleware names the decisions that it allows only in its response schema."""
    members = [schema, *schema.get("$defs", {}).values()]
    named = [member.get("properties", {}).get("type", {}).get("const") for member in members]
    return [decision for decision in ANY_DECISION if decision in named] or ANY_DECISION


def _middleware_decision(answer: Answer) -> dict[str, Any]:
    if answer.decision == Decision.EDIT:
        return {"type": "edit", "edited_action": {"name": answer.tool, "args": answer.args}}
    if answer.decision == Decision.APPROVE or not answer.message:
        return {"type": str(answer.decision)}
    return {"type": str(answer.decision), "message": answer.message}


def _inbox_response(answer: Answer) -> dict[str, Any]:
    match answer.decision:
        case Decision.APPROVE | Decision.EDIT:
            kind = "accept" if answer.decision == Decision.APPROVE else "edit"
            return {"type": kind, "args": {"action": answer.tool, "args": answer.args}}
        case Decision.RESPOND:
            return {"type": "response", "args": answer.message}
    return {"type": "ignore", "args": None}
