"""Previews of what is large but stored in its row, such as a task's input. They are made when it is read."""

from collections.abc import Iterator
from typing import Any

from console.protocol.large_values import LARGE_BYTES, PREVIEW_CHARACTERS, Preview, digest_of, start_of
from console.protocol.values import as_text, to_masked_json

_MIN_BYTES = 2 * PREVIEW_CHARACTERS  # A preview of less would save too little.
_MAX_KEPT_ITEMS = 100


def with_previews(value: Any, kept_levels: int = 0, taken: dict[str, Any] | None = None) -> Any:
    """Return JSON data with previews in place of its largest parts, if it has `LARGE_BYTES` or more.

    Objects in the first `kept_levels` stay objects. `taken` gets each part under its digest.
    """
    return _shortened(value, LARGE_BYTES, kept_levels, {} if taken is None else taken)


def is_large(value: Any) -> bool:
    return _size(value, LARGE_BYTES) >= LARGE_BYTES


def _shortened(value: Any, room: int, kept_levels: int, taken: dict[str, Any], *, keep: bool = False) -> Any:
    if _size(value, room) < room:
        return value
    keep = keep or (kept_levels > 0 and isinstance(value, dict))
    if isinstance(value, dict | list) and (keep or len(value) <= _MAX_KEPT_ITEMS):
        items = value if isinstance(value, dict) else dict(enumerate(value))
        sizes = [_size(item, _MIN_BYTES) + len(str(key)) for key, item in items.items()]
        long = sum(size >= _MIN_BYTES for size in sizes)
        share = (room - sum(size for size in sizes if size < _MIN_BYTES)) // max(long, 1)
        if keep or (long and share >= _MIN_BYTES and max(map(len, map(str, items))) < _MIN_BYTES):
            share = max(share, _MIN_BYTES)
            parts = {
                # Pages read the names of a reply's calls.
                key: _shortened(item, share, kept_levels - 1, taken, keep=keep and _is_calls(key, value))
                for key, item in items.items()
            }
            return parts if isinstance(value, dict) else [*parts.values()]
    content = as_text(value).encode(errors="replace")
    taken[digest := digest_of(content)] = value
    return Preview(start_of(to_masked_json(value)), len(content), digest).text


def _is_calls(key: Any, holder: Any) -> bool:
    return key == "tool_calls" or isinstance(holder, list)


def _size(value: Any, enough: int) -> int:
    """Return about how many characters it has as JSON. Counting stops at `enough`."""
    total = 0
    for size in _sizes(value):
        if (total := total + size) >= enough:
            break
    return total


def _sizes(value: Any) -> Iterator[int]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, list):
            waiting += item
        yield len(item) + 2 if isinstance(item, str) else 4
