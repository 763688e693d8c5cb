"""Makes any Python value safe to store, show and compare."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from pydantic import BaseModel

from console.policy.secrets import mask

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_DEEPEST = 100


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and UTF-8 has no lone surrogates: both become the replacement character."""
    return _UNSTORABLE.sub("\ufffd", text)


def shown(text: str) -> str:
    return mask(storable(text))


def scrub(value: Any) -> Any:
    """The value with its types kept and its text `storable`. The same object, if it was so already."""
    if isinstance(value, str):
        return storable(value) if _UNSTORABLE.search(value) else value
    if type(value) in (list, tuple):
        items = [scrub(item) for item in value]
        return value if all(a is b for a, b in zip(items, value, strict=True)) else type(value)(items)
    if type(value) is dict:
        pairs = list(value.items())
        return value if (cleaned := scrub(pairs)) is pairs else dict(cleaned)
    if (fields := _fields(value)) is not None:
        changed = {name: new for name, old in fields.items() if (new := scrub(old)) is not old}
        if changed and isinstance(value, BaseModel):
            return value.model_copy(update=changed)
        if changed:
            return dataclasses.replace(value, **changed)
    return value


def plain(value: Any) -> Any:
    """The value as JSON data for people to read, with known secrets hidden."""
    return _as_json(value, shown, _DEEPEST)


def as_text(value: Any) -> str:
    """Text as it is, and other JSON data as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest(*values: Any) -> str:
    """A name for the values that is the same in every process."""
    text = json.dumps(_as_json(values, storable, _DEEPEST), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def size(value: Any) -> int:
    """The bytes that the value takes as JSON."""
    return len(json.dumps(plain(value), ensure_ascii=False).encode())


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return None


def _as_json(value: Any, text: Callable[[str], str], depth: int) -> Any:
    if isinstance(value, Enum):
        return _as_json(value.value, text, depth)
    if isinstance(value, str):
        return text(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if depth == 0:
        return "[nested too deeply]"
    if (fields := value if isinstance(value, Mapping) else _fields(value)) is not None:
        return {text(str(key)): _as_json(item, text, depth - 1) for key, item in fields.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, text, depth - 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((_as_json(item, text, depth - 1) for item in value), key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    return text(_ADDRESS.sub("", str(value)))
