"""Numbers the subgraphs and `@task` calls of a place.

LangGraph numbers them as they arrive. On a resume, recorded calls return at once, so branches that run side
by side arrive in another order, and each would get another's checkpoint or perform its actions again.
"""

import itertools
import threading
from typing import Any

from console.models import Child
from console.policy.values import digest, plain


class Confused(Exception):
    """A child's number has gone to another, and nothing tells which of them did what."""


class Children:
    """For one attempt of a place. `known` outlives the attempt, and gains the children that are new."""

    def __init__(self, place: str, known: list[Child]) -> None:
        self._place, self._known = place, known
        self._taken: dict[int, str] = {}
        self._lock = threading.Lock()

    def number(self, name: Any, given: Any) -> tuple[int, Child | None]:
        """The same input is the same child. So is another input (it may hold the time), if it is next in line."""
        name, given = digest(name), digest(_without_ids(plain(given)))
        with self._lock:
            alike = [child for child in self._known if child.name == name]
            same = [child for child in alike if child.digest == given]
            free = [child for child in (*same, *alike) if child.number not in self._taken]
            if not (free and free[0] in same) and any(self._taken[each.number] != given for each in same):
                raise Confused
            new = None
            if not free:
                used = {child.number for child in self._known}
                number = next(number for number in itertools.count() if number not in used)
                self._known.append(new := Child(place=self._place, name=name, digest=given, number=number))
            number = (new or free[0]).number
            self._taken[number] = given
        return number, new


def _without_ids(value: Any) -> Any:
    """Messages get random ids whenever they are made."""
    if isinstance(value, dict):
        is_message = "content" in value and "type" in value
        return {key: _without_ids(item) for key, item in value.items() if not (is_message and key == "id")}
    return [_without_ids(item) for item in value] if isinstance(value, list) else value
