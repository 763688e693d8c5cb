"""Walking a value whose parts may refer to one another."""

from collections.abc import Callable
from typing import Any

_MAX_REPEATS = 100


class Cycles:
    """Parts that lead into a cycle are entered again only so often, or the paths through them would multiply."""

    def __init__(self) -> None:
        self._open: set[int] = set()
        self._cyclic: dict[int, Any] = {}  # By id. Holding a part keeps its id from being used again.
        self._refused = self._repeats = 0

    def enter(self, part: Any, read: Callable[[], Any], otherwise: Any) -> Any:
        is_repeat = id(part) in self._cyclic
        if id(part) in self._open or (is_repeat and self._repeats == _MAX_REPEATS):
            self._refused += 1
            return otherwise
        self._repeats, before = self._repeats + is_repeat, self._refused
        self._open.add(id(part))
        result = read()
        self._open.remove(id(part))
        if self._refused > before:
            self._cyclic[id(part)] = part
        return result
