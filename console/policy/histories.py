"""A graph's output repeats its thread's whole history. Stored, a marker takes the place of all but its end."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from console.protocol.large_values import is_message

EARLIER = "agentops_earlier_messages"  # The marker's key, with their count.
_MAX_INLINE_MESSAGES = 16
_KEPT_MESSAGES = 2


def shorten(value: Any, marker_for: Callable[[list[Any]], dict[str, Any]]) -> Any:
    def shortened(messages: list[Any]) -> list[Any]:
        if is_marker(messages[0]):  # The graph's own, which must not be taken for ours.
            return [marker_for(messages)]
        if len(messages) > _MAX_INLINE_MESSAGES and all(map(is_message, messages)):
            return [marker_for(messages[:-_KEPT_MESSAGES]), *messages[-_KEPT_MESSAGES:]]
        return messages

    return _map_lists(value, shortened)


def expand(value: Any, messages_of: Callable[[dict[str, Any]], list[Any]]) -> Any:
    return _map_lists(value, lambda one: [*messages_of(one[0]), *one[1:]] if is_marker(one[0]) else one)


def markers_in(value: Any) -> list[dict[str, Any]]:
    lists = value.values() if isinstance(value, dict) else [value]
    return [one[0] for one in lists if isinstance(one, list) and one and is_marker(one[0])]


def is_marker(item: Any) -> bool:
    return type(item) is dict and EARLIER in item


def is_stored_marker(item: Any) -> bool:
    """A tool's argument may have the marker's key too, and a page must not leave out what it holds besides."""
    is_alike = is_marker(item) and item.keys() == {EARLIER, "characters", "numbers"}
    if not (
        is_alike and type(ranges := item["numbers"]) is list and all(type(one) is list for one in ranges)
    ):
        return False
    return all(
        type(each) is int and each < 10**9 for each in (item[EARLIER], item["characters"], *chain(*ranges))
    )


def as_ranges(numbers: Iterable[int]) -> list[list[int]]:
    """Return the numbers as [first, last] of each run."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def in_ranges(ranges: Iterable[list[int]]) -> list[int]:
    return [number for first, last in ranges for number in range(first, last + 1)]


def _map_lists(value: Any, change: Callable[[list[Any]], list[Any]]) -> Any:
    """A history is the value itself, or one of its keys."""

    def changed(item: Any) -> Any:
        return change(item) if isinstance(item, list) and item else item

    return {key: changed(item) for key, item in value.items()} if isinstance(value, dict) else changed(value)
