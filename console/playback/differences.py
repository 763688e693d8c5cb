"""Finds where two JSON values differ."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from console.policy.histories import is_stored_marker
from console.policy.variations import common_prefix_length

Path = tuple[str | int, ...]
_ABSENT: Any = object()
# Matching takes quadratic time. Past this, it skips items that are very common.
_MAX_EXACT_MATCH_ITEMS = 500


@dataclass(frozen=True)
class Change:
    path: Path
    kind: str  # added, removed or changed
    before: Any = None
    after: Any = None


def changes(before: Any, after: Any, path: Path = ()) -> Iterator[Change]:
    if before is _ABSENT and after and isinstance(after, list) and isinstance(path[-1], str):
        yield from changes([], after, path)  # A list's first items then read like its later ones.
    elif before is _ABSENT:
        yield Change(path, "added", after=after)
    elif after is _ABSENT:
        yield Change(path, "removed", before=before)
    elif is_stored_marker(before) or is_stored_marker(after):
        if before != after:
            yield Change(path, "changed", before, after)
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from changes(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_changes(before, after, path)
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Change(path, "changed", before, after)


def _list_changes(before: list[Any], after: list[Any], path: Path) -> Iterator[Change]:
    # Long lists, such as messages, mostly differ in one place, and their equal ends are quick to skip.
    start = common_prefix_length(before, after)
    end = common_prefix_length(before[start:][::-1], after[start:][::-1])
    old, new = (side[start : len(side) - end] for side in (before, after))
    for left, right in align(*([json.dumps(item, sort_keys=True) for item in side] for side in (old, new))):
        if right is not None:
            yield from changes(_ABSENT if left is None else old[left], new[right], (*path, start + right))
        elif left is not None:
            yield Change((*path, start + left), "removed", before=old[left])


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[int | None, int | None]]:
    """Yield index pairs. Equal items are paired, and the rest in order, with None once a side runs out."""
    # In a loop, the longest match may lie anywhere. The common prefix must be paired first.
    shared = common_prefix_length(left, right)
    yield from ((at, at) for at in range(shared))
    long = max(len(left), len(right)) - shared > _MAX_EXACT_MATCH_ITEMS
    matcher = SequenceMatcher(None, left[shared:], right[shared:], autojunk=long)
    for _, *bounds in matcher.get_opcodes():
        left_from, left_to, right_from, right_to = (shared + bound for bound in bounds)
        yield from zip_longest(range(left_from, left_to), range(right_from, right_to))
