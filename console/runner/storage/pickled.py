"""A pickled value as MessagePack, so that it fits wherever another does.

Beside the pickle stands the value with its unusual parts as text, for readers that must not unpickle.
"""

import struct
from collections.abc import Iterator

import ormsgpack

CODE = 112  # Of the MessagePack extension. LangGraph counts its own up from 0.
_HEADER = struct.Struct("!BIB")
_EXT_32 = 0xC9


def join(pickle: bytes, described: bytes) -> bytes:
    body = ormsgpack.packb([pickle, described])
    return _HEADER.pack(_EXT_32, len(body), CODE) + body


def split(data: bytes) -> list[bytes] | None:
    """Return the pickle and the description, or None if `join` did not write this."""
    # Data that has been repacked has the shortest header that fits.
    header = next((each for each in _headers(len(data)) if data.startswith(each)), None)
    return ormsgpack.unpackb(data[len(header) :]) if header else None


def _headers(total: int) -> Iterator[bytes]:
    for marker, width in ((0xC7, 1), (0xC8, 2), (_EXT_32, 4)):
        if 0 <= (size := total - width - 2) < 256**width:
            yield bytes([marker, *size.to_bytes(width), CODE])
