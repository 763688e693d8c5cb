"""Numbers the subgraphs and `@task` calls of a place.

LangGraph numbers them as they arrive. On a resume, recorded calls return at once, so branches that run side
by side arrive in another order, and each would get another's checkpoint or perform its actions again.
"""

import itertools
import threading
from typing import Any

from ..protocol.records import ChildRecord
from ..protocol.values import digest, to_masked_json


class AmbiguousSubgraph(Exception):
    """Subgraph indexes changed on resume, and the inputs do not tell which subgraph is which."""


class Children:
    """Assigns the indexes in one attempt of a place. New children are appended to `known`, which outlives it."""

    def __init__(self, place: str, known: list[ChildRecord]) -> None:
        self._place, self._known = place, known
        self._taken: dict[int, str] = {}
        self._lock = threading.Lock()

    def number(self, name: Any, given: Any) -> tuple[int, ChildRecord | None]:
        """Return the child's index, and its record if it is new.

        A child is matched by its input or, since that may hold the time, by its order of arrival.
        """
        name, given = digest(name), digest(_without_ids(to_masked_json(given)))
        with self._lock:
            alike = [child for child in self._known if child.name == name]
            same = [child for child in alike if child.digest == given]
            free = [child for child in (*same, *alike) if child.number not in self._taken]
            if not (free and free[0] in same) and any(self._taken[each.number] != given for each in same):
                raise AmbiguousSubgraph
            new = None
            if not free:
                used = {child.number for child in self._known}
                number = next(number for number in itertools.count() if number not in used)
                self._known.append(
                    new := ChildRecord(place=self._place, name=name, digest=given, number=number)
                )
            number = (new or free[0]).number
            self._taken[number] = given
        return number, new


def _without_ids(value: Any) -> Any:
    """Messages get random ids whenever they are made."""
    if isinstance(value, dict):
        is_message = "content" in value and "type" in value
        return {key: _without_ids(item) for key, item in value.items() if not (is_message and key == "id")}
    return [_without_ids(item) for item in value] if isinstance(value, list) else value
