"""Reading the large values that stored data refers to (see `protocol.large_values`)."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from uuid import UUID

import zstandard
from django.db.models.functions import Coalesce

from console.models import Attachment, Call
from console.protocol.large_values import ValueTooLarge, expand_json, limiting_repeats, values_in
from console.protocol.values import to_masked_json
from console.queries.attachments import attachments_in


def exact_value(digest: str, threads: Iterable[str]) -> bytes:
    """Return the value as its runner sent it, or nothing if none of the threads has it."""
    found = attachments_in(threads).filter(pk=digest, kind=Attachment.Kind.VALUE)
    return _decompressed(found.values_list("compressed", flat=True).first())


def shown_value(digest: str, thread: UUID) -> Any:
    """Return the value as JSON data with secrets hidden, or None if the thread does not have it."""
    return _as_data(shown_content(digest, thread))


def _as_data(content: bytes) -> Any:
    from console.runner.stock_storage import unpack_as_data  # It imports LangGraph, which is slow.

    return to_masked_json(unpack_as_data(content)) if content else None


def shown_content(digest: str, thread: UUID) -> bytes:
    """Return the MessagePack from which `shown_value` is made, or nothing."""
    found = attachments_in([thread]).filter(pk=digest, kind=Attachment.Kind.VALUE)
    return _decompressed(found.values_list(Coalesce("masked", "compressed"), flat=True).first())


def whole(data: Any, thread: UUID) -> Any:
    """Return a thread's JSON data with its previews expanded. It is not redacted."""
    content_of, as_data = limiting_repeats(partial(shown_content, thread=thread)), cache(_as_data)

    def value_of(digest: str) -> Any:
        with suppress(ValueTooLarge):  # It stays a preview.
            return as_data(content_of(digest))
        return None

    return expand_json(data, value_of)


def whole_of_call(data: Any, call: Call) -> Any:
    """As `whole`. The call's task is loaded only if the data has a preview."""
    return whole(data, call.task.thread_id) if values_in(data) else data


def _decompressed(stored: bytes | memoryview | None) -> bytes:
    return zstandard.decompress(stored) if stored else b""
