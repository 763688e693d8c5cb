"""How much of a body or an output is kept in the ledger, and how much of it people are shown."""

import hashlib
from collections.abc import Callable
from typing import Any

from ...protocol.secrets import mask
from .credentials import Credentials

MAX_RECORDED_BYTES = 64 << 20
MAX_SEARCHED_BYTES = 256 << 10  # For credentials by their names. Known ones are found in any size.
MAX_SHOWN_CHARACTERS = 100_000  # Of what is sent.
_EXCERPT_CHARACTERS = 4000


class Recording:
    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self.size = 0

    def add(self, data: bytes) -> bytes:
        self.size += len(data)
        if self.size <= MAX_RECORDED_BYTES:
            self._parts.append(data)
        else:
            self._parts = []
        return data

    @property
    def data(self) -> bytes | None:
        """None if there was too much."""
        return b"".join(self._parts) if self.size <= MAX_RECORDED_BYTES else None

    def masked(self, credentials: Credentials) -> bytes | None:
        return None if (data := self.data) is None else without_credentials(data, credentials)


def without_credentials(data: bytes, credentials: Credentials) -> bytes:
    text = mask(credentials.hide(data.decode(errors="surrogateescape")))
    if len(data) <= MAX_SEARCHED_BYTES:
        text = Credentials().in_text(text)
    return text.encode(errors="surrogateescape")


def excerpt(data: bytes) -> str:
    text = data[: 4 * _EXCERPT_CHARACTERS].decode(errors="replace")
    if "\x00" in text:
        return f"({len(data):,} bytes)"
    return (
        text if len(text) <= _EXCERPT_CHARACTERS else f"{text[:_EXCERPT_CHARACTERS]}… ({len(data):,} bytes)"
    )


def fields_for(name: str, text: str, masked: Callable[[str], str] = str) -> dict[str, Any]:
    """A long text goes under another name, so that a rule on it asks instead of judging by its start."""
    if len(text) <= MAX_SHOWN_CHARACTERS:
        return {name: masked(text)}
    start = masked(text[: 2 * _EXCERPT_CHARACTERS])[:_EXCERPT_CHARACTERS]
    return {f"{name}_start": f"{start}…", f"{name}_summary": summary(text.encode(errors="replace"))}


def summary(data: bytes) -> str:
    return f"{len(data):,} bytes, SHA-256 {hashlib.sha256(data).hexdigest()[:16]}"
