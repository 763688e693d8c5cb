"""Walking a value whose parts may refer to one another."""

from collections.abc import Callable
from typing import Any


class Cycles:
    """A part that leads into a cycle is entered only once. Or else the paths through them would multiply."""

    def __init__(self) -> None:
        self._entered: dict[int, Any] = {}  # By id. Holding a part keeps its id from being used again.
        self._found = 0

    def enter(self, part: Any, read: Callable[[], Any], otherwise: Any) -> Any:
        if id(part) in self._entered:
            self._found += 1
            return otherwise
        self._entered[id(part)], before = part, self._found
        result = read()
        if self._found == before:
            del self._entered[id(part)]
        return result
