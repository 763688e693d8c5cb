"""Reading the large values that stored data refers to (see `protocol.large_values`)."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any
from uuid import UUID

import zstandard
from django.db.models.functions import Coalesce

from console.models import Attachment
from console.protocol.large_values import expand_json
from console.protocol.values import to_masked_json
from console.queries.attachments import attachments_in


def exact_value(digest: str, threads: Iterable[str]) -> bytes:
    """Return the value as its runner sent it, or nothing if none of the threads has it."""
    found = attachments_in(threads).filter(pk=digest, kind=Attachment.Kind.VALUE)
    return _decompressed(found.values_list("compressed", flat=True).first())


def shown_value(digest: str, thread: UUID) -> Any:
    """Return the value as JSON data with secrets hidden, or None if the thread does not have it."""
    from console.runner.stock_storage import unpack_as_data  # It imports LangGraph, which is slow.

    content = shown_content(digest, thread)
    return to_masked_json(unpack_as_data(content)) if content else None


def shown_content(digest: str, thread: UUID) -> bytes:
    """Return the MessagePack from which `shown_value` is made, or nothing."""
    found = attachments_in([thread]).filter(pk=digest, kind=Attachment.Kind.VALUE)
    return _decompressed(found.values_list(Coalesce("masked", "compressed"), flat=True).first())


def whole(data: Any, thread: UUID) -> Any:
    """Return a thread's JSON data with its previews expanded. It is not redacted."""
    return expand_json(data, cache(partial(shown_value, thread=thread)))


def _decompressed(stored: bytes | memoryview | None) -> bytes:
    return zstandard.decompress(stored) if stored else b""
