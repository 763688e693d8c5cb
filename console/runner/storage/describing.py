"""Replaces the parts of a value that cannot be serialized by their text, and keeps the rest as it is."""

import copy
import dataclasses
import logging
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from ...protocol.cycles import Cycles
from ...protocol.values import mask_secrets, stable_text

logger = logging.getLogger(__name__)

_MAX_DEPTH = 60


def with_parts_described(value: Any, can_store: Callable[[Any], bool], *, warn: bool) -> Any:
    """The value itself is not changed: the running graph still uses it."""

    cycles = Cycles()

    def describe(part: Any, depth: int) -> Any:
        if can_store(part):
            return part
        name = f"<{type(part).__name__}>"
        return name if depth > _MAX_DEPTH else cycles.enter(part, lambda: rebuild(part, depth), name)

    def rebuild(part: Any, depth: int) -> Any:
        with suppress(Exception):  # A class may refuse to be copied.
            rebuilt = _with_parts_changed(part, lambda inner: describe(inner, depth + 1))
            if can_store(rebuilt):
                return rebuilt
        if warn:
            _warn_once(type(part).__qualname__)
        return mask_secrets(stable_text(part))

    return describe(value, 0)


def _with_parts_changed(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {change(key): change(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(change, value))
    for kind in (list, tuple, set, frozenset, deque):
        if isinstance(value, kind):
            return kind(map(change, value))
    if isinstance(value, BaseModel):
        fields = vars(value) | (value.model_extra or {})
        return value.model_copy(update={name: change(item) for name, item in fields.items()})
    if isinstance(value, Send) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
        names = ["arg"] if isinstance(value, Send) else [field.name for field in dataclasses.fields(value)]
        value = copy.copy(value)
        for name in names:
            object.__setattr__(value, name, change(getattr(value, name)))  # It may be frozen.
    return value


@cache
def _warn_once(kind: str) -> None:
    logger.warning("A value of the type %s cannot be serialized, so its text is stored in its place.", kind)
