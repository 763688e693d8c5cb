"""References to attachments. One stands for a file's base64 text in everything that is stored."""

import hashlib
import re
from typing import Any

from .leaves import map_leaves
from .records import Blob

PREFIX = "agentops-attachment:"
PREFIX_BYTES = PREFIX.encode()
REFERENCE = re.compile(rf"{PREFIX}(?P<size>[0-9]{{1,10}}):(?P<digest>[0-9a-f]{{64}})")


def reference_to(base64_text: str) -> str:
    """The reference holds the file's size in bytes, and the digest of its text."""
    return f"{PREFIX}{size_of(base64_text)}:{hashlib.sha256(base64_text.encode()).hexdigest()}"


def size_of(base64_text: str) -> int:
    return (len(base64_text) - sum(map(base64_text.count, "=\r\n"))) * 3 // 4


def references_in(value: Any) -> set[str]:
    found: set[str] = set()

    def collect(leaf: str | Blob) -> str | Blob:
        if isinstance(leaf, Blob):
            if PREFIX_BYTES in leaf.data:
                collect(leaf.data.decode("latin-1"))
        elif PREFIX in leaf:
            found.update(match[0] for match in REFERENCE.finditer(leaf))
        return leaf

    map_leaves(value, collect, (Blob,))
    return found


def digests_in(value: Any) -> set[str]:
    """Return the digests of the attachments that the value refers to."""
    return {reference.rpartition(":")[2] for reference in references_in(value)}
