"""Validates the `configurable` that a version passes to its graph."""

import json
import re
from collections.abc import Iterator
from typing import Any

from console.policy import personal_data
from console.protocol.secrets import mask

MAX_CHARACTERS = 100_000
_RESERVED = re.compile(r"thread_id$|checkpoint_(id|ns|map)$|agentops_|__")
_SECRET_NAME = re.compile(
    r"((api|access|private|secret)[_-]?key|secret|token|passw(or)?d|credentials?|authorization)$",
    re.IGNORECASE,
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s/:@]*:[^\s/@]+@")
_KEY_DETECTORS = [detector for detector in personal_data.DETECTORS if detector.mask == "[key]"]


def configurable_error(configurable: Any) -> str | None:
    if not isinstance(configurable, dict):
        return 'The configuration is an object, such as {"model": "gpt-4.1"}.'
    try:
        if len(json.dumps(configurable, ensure_ascii=False, allow_nan=False)) > MAX_CHARACTERS:
            return f"The configuration is longer than the limit of {MAX_CHARACTERS:,} characters."
    except ValueError:
        return "The configuration holds a number that is not finite."
    if reserved := next(filter(_RESERVED.match, configurable), None):
        return f"“{reserved[:200]}” is set by the console or by LangGraph, so a version cannot set it."
    for name, text in _named_strings(configurable, ""):
        if text and (_SECRET_NAME.search(name) or _looks_secret(text)):
            return (
                f"“{name[:200]}” looks like a secret. A version is kept for good and shown to every observer, "
                "so let the graph read it from the environment, or give the agent its own key."
            )
    return None


def _looks_secret(text: str) -> bool:
    known = mask(text) != text
    return (
        known
        or bool(_PASSWORD_IN_ADDRESS.search(text))
        or any(key.pattern.search(text) for key in _KEY_DETECTORS)
    )


def _named_strings(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _named_strings(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _named_strings(item, name)
