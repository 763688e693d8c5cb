"""How the server API matches metadata, and reads a client's answers and settings."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from console.errors import Invalid
from console.policy.configurable import RESERVED_KEY
from console.policy.questions import Answer, Decision, Shape, resume_value
from console.policy.task_settings import HIDDEN_TAG, RESERVED_LABEL, Settings, parse_settings
from console.protocol.values import as_list, as_text

# Those that a client may answer. The rest are the console's approvals.
GRAPHS_OWN = (Shape.VALUE, Shape.INBOX, Shape.ELICITATION, Shape.BATCHED, Shape.PER_CALL, Shape.BREAKPOINT)
MIDDLEWARE = (Shape.BATCHED, Shape.PER_CALL)

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_INBOX_DECISIONS = {
    "accept": Decision.APPROVE,
    "edit": Decision.EDIT,
    "ignore": Decision.REJECT,
    "response": Decision.RESPOND,
}


def contains(whole: Any, part: Any) -> bool:
    """As PostgreSQL's `@>`."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            key in whole and contains(whole[key], part[key]) for key in part
        )
    if isinstance(part, list):
        return isinstance(whole, list) and all(any(contains(one, item) for one in whole) for item in part)
    return whole == part and isinstance(whole, bool) == isinstance(part, bool)


def alternatives(conditions: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """Read an auth handler's filter. Metadata passes if it contains all the parts of any one alternative."""
    found: list[list[dict[str, Any]]] = [[]]
    for options in _options(conditions):
        found = [parts + more for parts in found for more in options]
    return found


def _options(conditions: Mapping[str, Any]) -> Iterator[list[list[dict[str, Any]]]]:
    for key, wanted in conditions.items():
        match key, wanted:
            case "$or", list():
                yield [parts for inner in wanted for parts in alternatives(inner)]
            case "$and", list():
                yield from map(alternatives, wanted)
            case _, {"$eq": value} if len(wanted) == 1:
                yield [[{key: value}]]
            case _, {"$contains": value} if len(wanted) == 1:
                yield [[{key: as_list(value)}]]
            case _ if any(
                name.startswith("$") for name in (key, *(wanted if isinstance(wanted, dict) else ()))
            ):
                raise Invalid(f"The project's auth has returned a filter on “{key}” that is not supported.")
            case _:
                yield [[{key: wanted}]]


def passes(metadata: Any, conditions: Mapping[str, Any]) -> bool:
    return any(all(contains(metadata, part) for part in parts) for parts in alternatives(conditions))


def settings_from(config: Mapping[str, Any], context: Any, metadata: Mapping[str, Any]) -> Settings:
    """Leave out what the console or LangGraph sets. `RemoteGraph` passes its own graph's along."""
    configurable, tags = config.get("configurable") or {}, config.get("tags") or []
    labels = config.get("metadata") or {}
    if not (isinstance(configurable, dict) and isinstance(tags, list) and isinstance(labels, dict)):
        raise Invalid("In `config`, `configurable` and `metadata` are objects, and `tags` is a list.")
    kept = {
        "configurable": _without(configurable, RESERVED_KEY),
        "tags": [tag for tag in tags if tag != HIDDEN_TAG],
        "recursion_limit": config.get("recursion_limit"),
    }
    context = _without(context, RESERVED_KEY) if isinstance(context, dict) else context
    labels = _without({**labels, **metadata}, RESERVED_LABEL)
    return parse_settings({"config": kept, "context": context, "metadata": labels})


def _without(values: Mapping[str, Any], reserved: re.Pattern[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if not reserved.match(key)}


def merged(under: Settings, over: Settings) -> Settings:
    """An upper key replaces the lower one in `context` and in `configurable`, since the graph gets both as one."""
    both = {part: under.get(part, {}) | over.get(part, {}) for part in under.keys() | over.keys()}
    lower, upper = (each.get("config", {}).get("configurable", {}) for each in (under, over))
    if lower:
        given = over.get("context", {})
        both["config"]["configurable"] = {key: given.get(key, value) for key, value in lower.items()} | upper
    for key in upper.keys() & (under.get("context", {}).keys() - over.get("context", {}).keys()):
        both["context"][key] = upper[key]
    return both


def is_resume_map(resume: Any) -> bool:
    """Whether it holds answers by the ids of interrupts."""
    return isinstance(resume, dict) and bool(resume) and all(map(_INTERRUPT_ID.fullmatch, resume))


def in_its_own_format(
    shape: str, value: Any, asked: Sequence[Answer], allowed: Sequence[Collection[str]]
) -> Any:
    """Agent Inbox lists the middleware's questions too, but answers them in its own format."""
    if not (shape in MIDDLEWARE and isinstance(value, list) and len(value) == len(asked)):
        return value
    if not all(isinstance(each, dict) and each.get("type") in [*_INBOX_DECISIONS] for each in value):
        return value
    answers = [
        replace(answer, decision=Decision.REJECT)
        if answer.decision == Decision.RESPOND and Decision.RESPOND not in choices
        else answer
        for answer, choices in zip(map(_inbox_answer, value, asked), allowed, strict=True)
    ]
    return resume_value(shape, answers)


def answers_in(shape: str, value: Any, asked: Sequence[Answer]) -> list[Answer]:
    """The reverse of `resume_value`: the decision on each of a question's approvals."""
    if shape in MIDDLEWARE:
        decisions = [value] if shape == Shape.PER_CALL else isinstance(value, dict) and value.get("decisions")
        if not isinstance(decisions, list) or len(decisions) != len(asked):
            raise Invalid(f"The answer needs `decisions`, with one for each of {len(asked)} tool calls.")
        return list(map(_middleware_answer, decisions, asked))
    if shape == Shape.INBOX and len(responses := as_list(value)) == len(asked):
        return list(map(_inbox_answer, responses, asked))
    return [Answer(Decision.RESPOND, one.tool, value=value) for one in asked]


def _middleware_answer(decision: Any, asked: Answer) -> Answer:
    match decision:
        case {"type": "edit", "edited_action": {"name": str(tool), "args": dict(args)}}:
            return Answer(Decision.EDIT, tool, args)
        case {"type": "approve" | "reject" | "respond" as kind}:
            return Answer(kind, asked.tool, message=as_text(decision.get("message") or ""))
    raise Invalid("A decision has a `type`: approve, reject, respond, or edit with an `edited_action`.")


def _inbox_answer(response: Any, asked: Answer) -> Answer:
    match response:
        case {"type": "edit", "args": {"args": dict(args)} as action}:
            return Answer(Decision.EDIT, as_text(action.get("action") or asked.tool), args)
        case {"type": "accept" | "ignore" as kind}:
            return Answer(_INBOX_DECISIONS[kind], asked.tool)
        case {"type": "response", "args": str(message)}:
            return Answer(Decision.RESPOND, asked.tool, message=message)
    return Answer(Decision.RESPOND, asked.tool, value=response)
