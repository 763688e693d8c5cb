"""The serializer of checkpoints and recorded results."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any

from django.db import connection
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from console.models import Call
from console.policy.values import sanitize_value, to_masked_json


@dataclass(frozen=True)
class Boxed:
    value: float


def boxed_if_needed(value: Any) -> Any:
    """PostgreSQL's saver keeps a bare float as JSON, which has no NaN or infinity, and an object as bytes."""
    not_finite = isinstance(value, float) and not isfinite(value)
    return Boxed(value) if not_finite and connection.vendor == "postgresql" else value


class Serializer(JsonPlusSerializer):
    """Strict: it rebuilds only LangGraph's safe types and those listed, and never unpickles."""

    def __init__(self, types: Iterable[tuple[str, ...]] = ()) -> None:
        super().__init__(pickle_fallback=False, allowed_msgpack_modules=list(types))

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj.value if isinstance(obj, Boxed) else obj)
        except TypeError:
            return super().dumps_typed(sanitize_value(obj))  # MessagePack has no lone surrogates.

    def pack(self, value: Any) -> bytes:
        return self.pack_or_describe(value)[0]

    def pack_or_describe(self, value: Any) -> tuple[bytes, bool]:
        """Serialize a result. The call has happened, so what cannot be serialized is kept as text, and flagged."""
        try:
            return self.dumps_typed([value])[1], False
        except TypeError:
            return self.dumps_typed([to_masked_json(value)])[1], True

    def unpack(self, data: bytes | memoryview | None) -> Any:
        return self.loads_typed(("msgpack", bytes(data or b"")))[0]


def rebuilt_error(call: Call) -> Exception | None:
    """Rebuild a recorded error with its own class, so that the graph's `except` clauses take the same path again."""
    module, _, name = call.error_type.partition(":")
    cls = getattr(sys.modules.get(module), name, None)
    if isinstance(cls, type) and issubclass(cls, Exception):
        with suppress(TypeError):
            # Neither its constructor nor its own __str__ is run: both want what was not recorded.
            subclass = type(name, (cls,), {"__init__": Exception.__init__, "__str__": Exception.__str__})
            return subclass(call.message)
    return None
