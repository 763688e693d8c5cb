"""A task's settings: its `context`, `config` and `metadata` (docs/reference/tasks.md#end-users-and-settings)."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.policy.configurable import MAX_CHARACTERS, RESERVED_KEY, SECRET_NAME, secrets_in
from console.policy.limits import JSON_DEPTH, JSON_INTEGERS, is_too_deep
from console.policy.schemas import validation_error
from console.protocol.secrets import MASK, mask
from console.protocol.values import sanitize_text, sanitize_value

Settings = dict[str, dict[str, Any]]  # By part. An empty part is left out.

MAX_USER_CHARACTERS = 255
MAX_CHARACTERS_BY_PART = {"context": MAX_CHARACTERS, "config": MAX_CHARACTERS, "metadata": 16_000}
PARTS = tuple(MAX_CHARACTERS_BY_PART)
CONFIG_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "configurable": {"type": "object"},
        "tags": {"type": "array", "maxItems": 100, "items": {"type": "string", "maxLength": 200}},
        "recursion_limit": {"type": "integer", "minimum": 1, "maximum": 2**31 - 1},
    },
    "additionalProperties": False,
}
RESERVED_LABEL = re.compile(r"agentops_|langgraph_|task\Z")
# Nodes inherit a task's tags, and one with this tag passes breakpoints and counts as no step.
HIDDEN_TAG = "langsmith:hidden"
_SESSION_SECRET_NAME = re.compile(r"(cookies?|jwt|bearer|passphrase|(api[_-]?key|secret)s)$", re.IGNORECASE)
# These also name numbers, such as `max_tokens`, and labels, such as `issue_key`.
_SECRET_TEXT_NAME = re.compile(r"([_-]key|tokens|(^|[_-])auth)$", re.IGNORECASE)
_MIN_KEY_LENGTH = 16


def check_end_user(user: str) -> None:
    """An id is taken exactly as it is: cleaning it up could make two people one."""
    if not user.strip() or len(user) > MAX_USER_CHARACTERS or sanitize_text(user) != user:
        raise Invalid(
            _("An end user's id is text of 1 to %(most)s characters.") % {"most": MAX_USER_CHARACTERS},
            field="user",
        )


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """Return the parts that `given` has, or raise `Invalid`. No agent is needed for these checks."""
    settings = {part: parse_part(part, given[part]) for part in PARTS if given.get(part) not in (None, {})}
    config = {key: value for key, value in settings.pop("config", {}).items() if value not in (None, {}, [])}
    if problem := config and validation_error(_masked(config, False), CONFIG_SCHEMA):
        raise Invalid(
            _("The config takes configurable, tags and recursion_limit: %(problem)s") % {"problem": problem},
            field="config",
        )
    if "recursion_limit" in config:
        config["recursion_limit"] = int(config["recursion_limit"])  # JSON Schema takes 25.0 for an integer.
    settings |= {"config": config} if config else {}
    reserved = [
        *((part, key) for part, key in graph_keys(settings) if RESERVED_KEY.match(key)),
        *(("metadata", key) for key in settings.get("metadata", ()) if RESERVED_LABEL.match(key)),
        *(("config", tag) for tag in config.get("tags", ()) if tag == HIDDEN_TAG),
    ]
    for part, key in reserved:
        raise Invalid(
            _("“%(key)s” is set by the console or by LangGraph, so a task's %(part)s cannot set it.")
            % {"key": key[:200], "part": part},
            field=part,
        )
    return settings


def parse_part(part: str, value: Any) -> dict[str, Any]:
    names = {"part": part, "most": f"{MAX_CHARACTERS_BY_PART[part]:,}", "levels": JSON_DEPTH}
    if not isinstance(value, dict):
        raise Invalid(_("The %(part)s must be a JSON object.") % names, field=part)
    if is_too_deep(value):
        raise Invalid(_("The %(part)s is nested deeper than %(levels)s levels.") % names, field=part)
    if len(json.dumps(value, ensure_ascii=False)) > MAX_CHARACTERS_BY_PART[part]:
        raise Invalid(_("The %(part)s is longer than the limit of %(most)s characters.") % names, field=part)
    for leaf, _secret in _leaves(value, False):
        if (type(leaf) is float and leaf - leaf != 0) or (type(leaf) is int and leaf not in JSON_INTEGERS):
            raise Invalid(_("The %(part)s holds a number that is too large.") % names, field=part)
    return sanitize_value(value)


def configurable_of(settings: Settings) -> dict[str, Any]:
    return settings.get("config", {}).get("configurable", {})


def graph_values(settings: Settings) -> dict[tuple[str, str], Any]:
    """Return the values that configure the graph, by their part and key."""
    parts = {"context": settings.get("context", {}), "config": configurable_of(settings)}
    return {(part, key): value for part, values in parts.items() for key, value in values.items()}


def graph_keys(settings: Settings) -> list[tuple[str, str]]:
    return [*graph_values(settings)]


def is_filled_in(key: str) -> bool:
    """Whether the graph gets this key of its context though the caller leaves it out."""
    return key == "user_id" or bool(RESERVED_KEY.match(key))


def missing_context(settings: Settings, schema: dict[str, Any], configured: Mapping[str, Any]) -> list[str]:
    """Return the context's required keys that neither the task nor its version's configuration gives."""
    given = {*configured, *(key for _part, key in graph_keys(settings))}
    return [key for key in schema.get("required", ()) if key not in given and not is_filled_in(key)]


def context_error(settings: Settings, schema: dict[str, Any]) -> str | None:
    """Return why the values that were given do not fit the graph's context, or None."""
    fields = schema.get("properties", {})
    context = {key: value for key, value in configurable_of(settings).items() if key in fields}
    if not (context := context | settings.get("context", {})) or not fields:
        return None
    problem = validation_error(context, schema | {"required": []}, closed=True)
    return problem and _without(problem, secret_texts(settings))


def masked(settings: Settings) -> Settings:
    """Return a copy in which what is secret, by its name or its look, is hidden."""
    return _masked(settings, False)


def secret_texts(settings: Settings) -> list[str]:
    """Return the texts that `masked` hides, so that they can be hidden wherever else they turn up."""
    texts = [(leaf, named) for leaf, named in _leaves(settings, False) if isinstance(leaf, str) and leaf]
    whole = {text for text, named in texts if named}
    return sorted(whole.union(*(secrets_in(text) for text, _named in texts)))


def restore_masked(edited: Any, stored: Any, shown: Any) -> Any:
    """Put back the secrets that a person, who saw `shown` in place of `stored`, has left as they were."""
    if edited == shown:
        return stored
    if isinstance(edited, dict) and isinstance(shown, dict):
        return {
            key: restore_masked(item, stored[key], shown[key]) if key in shown else item
            for key, item in edited.items()
        }
    return edited


def holds_mask(settings: Settings) -> bool:
    return any(isinstance(leaf, str) and MASK in leaf for leaf, _named in _leaves(settings, False))


def is_secret_name(key: str) -> bool:
    return bool(SECRET_NAME.search(key) or _SESSION_SECRET_NAME.search(key))


def _names_secret(key: str, value: Any) -> bool:
    if is_secret_name(key):
        return True
    texts = (leaf for leaf, _named in _leaves(value, False) if isinstance(leaf, str))
    return bool(_SECRET_TEXT_NAME.search(key)) and any(len(text) >= _MIN_KEY_LENGTH for text in texts)


def _masked(value: Any, named: bool) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, named or _names_secret(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, named) for item in value]
    if named and value not in (None, "") and not isinstance(value, bool):
        return MASK
    return mask(_without(value, secrets_in(value))) if isinstance(value, str) else value


def _leaves(value: Any, named: bool) -> Iterator[tuple[Any, bool]]:
    """Yield each plain value, and whether it is under a key that names a secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, named or _names_secret(key, item))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, named)
    else:
        yield value, named


def _without(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
