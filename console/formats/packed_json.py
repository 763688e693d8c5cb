"""Writes MessagePack as JSON a part at a time. Unpacking all of a large value would keep the GIL for seconds."""

import json
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import msgpack

_PART_BYTES = 1 << 16
_ARRAY32, _MAP32 = b"\xdd", b"\xdf"
_encode = json.JSONEncoder(ensure_ascii=False).encode


def is_text(content: bytes) -> bool:
    return 0xA0 <= content[0] <= 0xBF or 0xD9 <= content[0] <= 0xDB


def is_binary(content: bytes) -> bool:
    return 0xC4 <= content[0] <= 0xC6


def json_pieces(content: bytes, read: Callable[[bytes], Any]) -> Iterator[str]:
    """`read` turns MessagePack into JSON data."""
    is_map = 0x80 <= content[0] <= 0x8F or content[0] in (0xDE, 0xDF)
    is_array = 0x90 <= content[0] <= 0x9F or content[0] in (0xDC, 0xDD)
    if len(content) < _PART_BYTES or not (is_map or is_array):
        yield _encode(read(content))
        return

    def without_brackets(items: bytes, count: int) -> str:
        return _encode(read((_MAP32 if is_map else _ARRAY32) + count.to_bytes(4) + items))[1:-1]

    yield "{" if is_map else "["
    for position, (start, last_value, end, count) in enumerate(_runs(content, is_map)):
        yield ", " if position else ""
        if end - last_value < _PART_BYTES:
            yield without_brackets(content[start:end], count)
        else:
            yield without_brackets(content[start:last_value] + msgpack.packb(0), count).removesuffix("0")
            yield from json_pieces(content[last_value:end], read)
    yield "}" if is_map else "]"


def _runs(content: bytes, is_map: bool) -> Iterator[tuple[int, int, int, int]]:
    """Yield runs of items: where each starts, where its last value does, where it ends, and its count."""
    reader = msgpack.Unpacker(BytesIO(content), max_buffer_size=len(content))
    total = reader.read_map_header() if is_map else reader.read_array_header()
    start, done = reader.tell(), 0
    for number in range(1, total + 1):
        if is_map:
            reader.skip()
        value = reader.tell()
        reader.skip()
        if (end := reader.tell()) - start >= _PART_BYTES or number == total:
            yield start, value, end, number - done
            start, done = end, number
