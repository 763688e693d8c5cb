"""The serializer of checkpoints and recorded results."""

import inspect
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ...protocol.store import SerdeSettings
from ...protocol.values import sanitize_value
from . import pickled
from .describing import with_parts_described

# Releases of langgraph-checkpoint before 4.0.1 have no such list.
_HAS_ALLOWLIST = "allowed_msgpack_modules" in inspect.signature(JsonPlusSerializer).parameters


class Serializer(JsonPlusSerializer):
    """Strict: it rebuilds only LangGraph's safe types and those listed, and unpickles only if the project asks."""

    def __init__(
        self,
        types: Iterable[tuple[str, ...]] | None = (),
        serde: SerdeSettings | None = None,
        state_types: Iterable[tuple[str, ...]] | None = None,
    ) -> None:
        """If `serde` lists classes, a checkpoint rebuilds those and `state_types` in place of `types`."""
        serde = serde or SerdeSettings()
        listed = serde.allowed_classes or []
        in_state = types if serde.allowed_classes is None else state_types
        super().__init__(pickle_fallback=False, **_allowing(in_state, listed))
        # A result stands in for the very object that a call returned, whatever a checkpoint may hold.
        self._results = JsonPlusSerializer(pickle_fallback=False, **_allowing(types, listed))
        self._pickles = serde.pickle_fallback

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._load(super().loads_typed, *data)

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return self._dump(obj)[0]

    def pack(self, value: Any) -> bytes:
        return self.pack_or_describe(value)[0]

    def pack_or_describe(self, value: Any) -> tuple[bytes, bool]:
        """Serialize a result. The flag says that some part of it is only kept as text."""
        (_, data), described = self._dump([value])
        return data, described

    def unpack(self, data: bytes | None) -> Any:
        return self._load(self._results.loads_typed, "msgpack", data or b"")[0]

    def _load(self, load: Callable[[tuple[str, bytes]], Any], kind: str, data: bytes) -> Any:
        if kind == "msgpack" and (parts := pickled.split(data)):
            return pickle.loads(parts[0]) if self._pickles else load((kind, parts[1]))
        return load((kind, data))

    def _dump(self, value: Any) -> tuple[tuple[str, bytes], bool]:
        """Never fails: a graph that runs without a checkpointer may hold anything."""
        with suppress(TypeError):
            return super().dumps_typed(value), False
        with suppress(TypeError, RecursionError):
            return super().dumps_typed(sanitize_value(value)), False  # MessagePack has no lone surrogates.
        exact = None
        with suppress(Exception):  # Such as a lock or a socket.
            exact = pickle.dumps(value) if self._pickles else None
        kind, described = super().dumps_typed(with_parts_described(value, self._can_store, warn=not exact))
        return (kind, pickled.join(exact, described) if exact else described), not exact

    def _can_store(self, value: Any) -> bool:
        try:
            super().dumps_typed([value])
        except TypeError:
            return False
        return True


def _allowing(types: Iterable[tuple[str, ...]] | None, listed: Any) -> dict[str, Any]:
    if not _HAS_ALLOWLIST or types is None:
        return {}
    return {"allowed_msgpack_modules": True if listed is True else [*types, *listed]}
