"""A serializer for the stock savers that only moves bytes, so the worker builds nothing that a runner sends."""

from typing import Any

import msgpack

from console.protocol.records import Blob
from console.runner.stock_storage import DeltaSnapshot

_VALUES = "channel_values"


class Stored(Blob):
    """What a saver has read. On SQLite that may be a whole checkpoint, which the saver looks into."""

    def get(self, key: str) -> Any:
        return unpack_checkpoint(self.data).get(key)


class OpaqueSerializer:
    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        if isinstance(value, DeltaSnapshot):
            value = value.value
        return (value.type, value.data) if isinstance(value, Blob) else ("msgpack", _pack_checkpoint(value))

    def loads_typed(self, data: tuple[str, bytes | None]) -> Stored:
        return Stored(data[0], bytes(data[1] or b""))


def _pack_checkpoint(checkpoint: dict[str, Any]) -> bytes:
    """SQLite's saver keeps a checkpoint as one MessagePack map, so each value's bytes are spliced into that."""
    fields = {key: msgpack.packb(value) for key, value in checkpoint.items() if key != _VALUES}
    values = {name: _packed(value) for name, value in checkpoint[_VALUES].items()}
    return _joined(fields | {_VALUES: _joined(values)})


def unpack_checkpoint(data: bytes) -> dict[str, Any]:
    fields = _split(data)
    values = {name: Blob("msgpack", packed) for name, packed in _split(fields.pop(_VALUES)).items()}
    return {key: msgpack.unpackb(packed) for key, packed in fields.items()} | {_VALUES: values}


def _packed(value: Any) -> bytes:
    if isinstance(value, DeltaSnapshot):
        value = value.value
    if not isinstance(value, Blob):
        return msgpack.packb(value)
    if value.type not in ("msgpack", "bytes", "bytearray"):
        raise TypeError(f"A checkpoint cannot hold a value that was serialized as {value.type}.")
    return value.data if value.type == "msgpack" else msgpack.packb(value.data)


def _joined(members: dict[str, bytes]) -> bytes:
    pairs = (part for key, packed in members.items() for part in (msgpack.packb(key), packed))
    return msgpack.Packer().pack_map_header(len(members)) + b"".join(pairs)


def _split(data: bytes) -> dict[str, bytes]:
    reader, members = msgpack.Unpacker(max_buffer_size=len(data)), {}
    reader.feed(data)
    for _ in range(reader.read_map_header()):
        key, start = reader.unpack(), reader.tell()
        reader.skip()
        members[key] = data[start : reader.tell()]
    return members
