"""The serializer of checkpoints and recorded results."""

from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from console.policy.values import plain, scrub


class Serializer(JsonPlusSerializer):
    """Strict: it rebuilds only LangGraph's safe types and those listed, and never unpickles."""

    def __init__(self, types: Iterable[tuple[str, ...]] = ()) -> None:
        super().__init__(pickle_fallback=False, allowed_msgpack_modules=list(types))

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            return super().dumps_typed(scrub(obj))  # MessagePack has no lone surrogates.

    def pack(self, value: Any) -> bytes:
        """For the ledger. What cannot be serialized is kept as text: the call has happened regardless."""
        try:
            return self.dumps_typed([value])[1]
        except TypeError:
            return self.dumps_typed([plain(value)])[1]

    def unpack(self, data: bytes | memoryview | None) -> Any:
        return self.loads_typed(("msgpack", bytes(data or b"")))[0]
