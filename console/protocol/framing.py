"""How a message travels: a fixed header, then its fields as JSON, which the receiver validates."""

import hashlib
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from .messages import MESSAGES, Message

MAX_MESSAGE_BYTES = 256 * 1024 * 1024
HEADER = struct.Struct("!IHII")
_KINDS = {cls: kind for kind, cls in enumerate(MESSAGES)}


class ProtocolError(Exception):
    """The other side has broken the protocol."""


class MessageTooLarge(ValueError):
    pass


class Header(NamedTuple):
    size: int
    kind: int
    run: int  # The number that the worker gave the run. 0 for a message about the runner itself.
    request: int  # Pairs a request with its reply. 0 if none is expected.


@dataclass(frozen=True)
class Envelope:
    message: Message
    run: int = 0
    request: int = 0

    def encode(self) -> bytes:
        cls: Any = type(self.message)
        body = _adapter(cls).dump_json(self.message, warnings=False)
        if len(body) > MAX_MESSAGE_BYTES:
            raise MessageTooLarge(
                f"A value is too large to record: the limit is {MAX_MESSAGE_BYTES >> 20} MB."
            )
        return HEADER.pack(len(body), _KINDS[cls], self.run, self.request) + body


def read_header(data: bytes) -> Header:
    """Refuse a message that is too large before its body is read."""
    header = Header(*HEADER.unpack(data))
    if header.size > MAX_MESSAGE_BYTES or header.kind >= len(MESSAGES):
        raise ProtocolError(f"A message of kind {header.kind} and {header.size} bytes is not allowed.")
    return header


def decode(header: Header, body: bytes) -> Envelope:
    """Raises pydantic's `ValidationError`."""
    cls: Any = MESSAGES[header.kind]
    return Envelope(_adapter(cls).validate_json(body), header.run, header.request)


def protocol_version() -> str:
    """A runner reads its code from disk, where an upgrade may have replaced the worker's."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


@cache
def _adapter(cls: Any) -> TypeAdapter[Any]:
    return TypeAdapter(cls)
