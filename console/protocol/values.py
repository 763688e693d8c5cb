"""Makes any Python value safe to store, show and compare."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from contextvars import Context
from datetime import date, time
from enum import Enum
from functools import partial
from operator import is_
from typing import Any

from pydantic import BaseModel

from .cycles import Cycles
from .secrets import mask

_INVALID_CHARACTERS = re.compile("[\x00\ud800-\udfff]")
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_MAX_DEPTH = 100
_MAX_SHOWN_BYTES = 128 * 1024
_SCALAR_TYPES = {type(None), bool, int}
_encode_sorted = json.JSONEncoder(sort_keys=True).encode
_encode_unicode = json.JSONEncoder(ensure_ascii=False).encode
DELETED = "(deleted)"  # Replaces what retention or an erasure has deleted.


def sanitize_text(text: str) -> str:
    """PostgreSQL refuses NUL, and UTF-8 has no lone surrogates: both become the replacement character."""
    return text if text.isascii() and "\x00" not in text else _INVALID_CHARACTERS.sub("\ufffd", text)


def mask_secrets(text: str) -> str:
    return mask(sanitize_text(text))


def mask_name(name: str) -> str:
    """Rules go by the names of tools and nodes, so a task's own secrets do not change those."""
    return Context().run(mask_secrets, name)[:200]


def sanitize_value(value: Any) -> Any:
    """Apply `sanitize_text` to all text in a value, keeping its types.

    It is returned as it is if no text changes, or if it cannot be copied, as when it refers to itself.
    """
    try:
        return _sanitized(value)
    except Exception:
        return value


def _sanitized(value: Any) -> Any:
    if (kind := type(value)) in _SCALAR_TYPES:
        return value
    if isinstance(value, str):
        return value if (text := sanitize_text(value)) == value else text
    if kind is list or kind is tuple:
        items = list(map(_sanitized, value))
        return value if all(map(is_, items, value)) else kind(items)
    if kind is dict:
        parts = [*value, *value.values()]
        cleaned = list(map(_sanitized, parts))
        same = all(map(is_, cleaned, parts))
        return value if same else dict(zip(cleaned[: len(value)], cleaned[len(value) :], strict=True))
    if (fields := _fields(value)) is not None:
        changed = {name: new for name, old in fields.items() if (new := _sanitized(old)) is not old}
        if changed and isinstance(value, BaseModel):
            return value.model_copy(update=changed)
        if changed:
            return dataclasses.replace(value, **changed)
    return value


def to_masked_json(value: Any) -> Any:
    """Return the value as JSON data for people to read, with known secrets hidden."""
    return _as_json(value, mask_secrets)


def as_text(value: Any) -> str:
    """Return text as it is, and other JSON data as JSON."""
    return value if isinstance(value, str) else _encode_unicode(value)


def stable_text(value: Any) -> str:
    """Return any object's text, without its memory address, which would differ in the next run."""
    try:
        return _MEMORY_ADDRESS.sub("", str(value))
    except Exception:
        return f"<{type(value).__name__}>"


def as_list(value: Any) -> list[Any]:
    """Wrap the value in a list, unless it is one."""
    return value if isinstance(value, list) else [value]


def digest(*values: Any) -> str:
    """Return a hash of the values that is the same in every process."""
    text = _encode_sorted(_as_json(values, sanitize_text))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def json_equal(one: Any, other: Any) -> bool:
    """Compare as JSON, because in Python `True == 1`."""
    return _encode_sorted(one) == _encode_sorted(other)


def unchanged_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [key for key, value in after.items() if key in before and json_equal(before[key], value)]


def json_size(value: Any) -> int:
    """Return the value's size in bytes as JSON."""
    return len(_encode_unicode(to_masked_json(value)).encode())


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """Return the keys and values of whatever becomes an object in JSON."""
    return value if isinstance(value, Mapping) else _fields(value)


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        if type(value).__iter__ is not BaseModel.__iter__ or hasattr(type(value), "keys"):
            return dict(value)  # Several times slower.
        declared = {name: item for name, item in vars(value).items() if name[0] != "_"}
        return declared | (value.__pydantic_extra__ or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return None


class _TooDeep(Exception):
    pass


def _as_json(value: Any, clean: Callable[[str], str]) -> Any:
    try:
        return _convert(value, clean, _MAX_DEPTH, None)
    except _TooDeep:  # It may refer to itself. Looking out for that is slower, so it is not done at first.
        return _convert(value, clean, _MAX_DEPTH, Cycles())


def _convert(
    value: Any, clean: Callable[[str], str], depth: int, cycles: Cycles | None, *, entered: bool = False
) -> Any:
    # The commonest types first, since every event and prompt passes through here.
    if (kind := type(value)) is str:
        return clean(value)
    if kind in _SCALAR_TYPES:
        return value
    if cycles and not entered:
        read = partial(_convert, value, clean, depth, cycles, entered=True)
        return cycles.enter(value, read, "[refers to itself]")
    if depth and kind is dict:
        return {clean(str(key)): _convert(item, clean, depth - 1, cycles) for key, item in value.items()}
    if depth and (kind is list or kind is tuple):
        return [_convert(item, clean, depth - 1, cycles) for item in value]
    if isinstance(value, Enum):
        return _convert(value.value, clean, depth, cycles)
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if depth == 0 and cycles is None:
        raise _TooDeep
    if depth == 0:
        return "[nested too deeply]"
    if (fields := fields_of(value)) is not None:
        return {clean(str(key)): _convert(item, clean, depth - 1, cycles) for key, item in fields.items()}
    if isinstance(value, list | tuple):
        return [_convert(item, clean, depth - 1, cycles) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((_convert(item, clean, depth - 1, cycles) for item in value), key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray) and len(value) > _MAX_SHOWN_BYTES and clean is mask_secrets:
        return f"[{len(value):,} bytes]"
    return clean(stable_text(value))
