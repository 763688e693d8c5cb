"""The private parts of LangGraph's savers and serializer that the console uses in its own process."""

from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.types import _DeltaSnapshot

from ..protocol import large_values
from ..protocol.packed import unpack
from .storage import pickled

DeltaSnapshot: Any = _DeltaSnapshot
DELTA_SNAPSHOT_CODE = jsonplus.EXT_DELTA_SNAPSHOT
_STRICT = jsonplus.JsonPlusSerializer(pickle_fallback=False, allowed_msgpack_modules=[])


def use_cursor(saver: Any, cursor: Callable[[], Any]) -> None:
    """Each saver reaches the database through one method, which also commits. Ours does not."""
    name = "_cursor" if hasattr(saver, "_cursor") else "cursor"
    setattr(saver, name, lambda *args, **options: cursor())


def data_reader() -> jsonplus.JsonPlusSerializer:
    """Return a serializer that reads an object's fields, and imports and builds none of a graph's classes."""
    return jsonplus.JsonPlusSerializer(pickle_fallback=False, __unpack_ext_hook__=_extension_as_data)


def unpack_as_data(data: bytes) -> Any:
    return unpack(data, _extension_as_data)


def _extension_as_data(code: int, data: bytes) -> Any:
    if code == jsonplus.EXT_NUMPY_ARRAY:
        return jsonplus._msgpack_ext_hook_to_json(code, data)
    if code == large_values.CODE:
        return large_values.preview_in(data)
    parts = unpack_as_data(data)
    if code == DELTA_SNAPSHOT_CODE:
        return parts
    if code == pickled.CODE:
        return parts[1] if isinstance(parts[1], str) else unpack_as_data(parts[1])  # Text is a preview.
    module, _name, fields, *_ = parts
    # Dates and UUIDs are unreadable as fields.
    return _STRICT._unpack_ext_hook(code, data) if module in ("datetime", "uuid") else fields
