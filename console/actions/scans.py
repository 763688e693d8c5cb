"""Reads a long table newest first, at a cost that does not depend on its length.

An index gives the next `WINDOW` rows, and the other conditions are tried on those alone. If they do not fill a
page, the page says how far back it looked, and its cursor goes on from there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet

from console.actions.errors import Invalid
from console.models.tally import EPOCH

Row = TypeVar("Row", bound=Model)
Place = tuple[datetime, Any]  # A time, and the key that orders rows of the same time. No key: past them all.

WINDOW = 3000
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next: str | None
    searched_to: datetime | None = None  # Set if older rows were left unread though the page had room.


@dataclass(frozen=True)
class Scan(Generic[Row]):
    indexed: QuerySet[Row]  # Its conditions must be those of one index that ends in `column`.
    matching: QuerySet[Row]  # All conditions that SQL can try.
    column: str
    confirms: Callable[[Row], bool] = lambda row: True

    def page(self, cursor: str, size: int) -> Page[Row]:
        place = self._place(cursor) if cursor else None
        ahead = self.indexed.filter(**{f"{self.column}__lt": place[0]}) if place else self.indexed
        # The window's end depends on no text, so it tells nothing of rows that `confirms` turns down.
        edge = list(
            ahead.order_by(f"-{self.column}").values_list(self.column, flat=True)[WINDOW - 1 : WINDOW + 1]
        )
        floor = edge[0] if len(edge) == 2 else None
        window = self.matching.filter(**{f"{self.column}__gte": floor}) if floor else self.matching
        rows = list(islice(filter(self.confirms, self._read(window, place, size + 1)), size + 1))
        if len(rows) > size:
            return Page(rows[:size], _cursor(self._place_of(rows[size - 1])))
        return Page(rows, _cursor((floor, "")) if floor else None, floor)

    def _read(self, rows: QuerySet[Row], place: Place | None, batch: int) -> Iterator[Row]:
        while True:
            found = list(rows.filter(self._after(place)).order_by(f"-{self.column}", "-pk")[:batch])
            yield from found
            if len(found) < batch:
                return
            place = self._place_of(found[-1])

    def _after(self, place: Place | None) -> Q:
        if place is None:
            return Q()
        earlier = Q((f"{self.column}__lt", place[0]))
        return (
            earlier
            if place[1] == ""
            else Q((f"{self.column}__lte", place[0])) & (earlier | Q(pk__lt=place[1]))
        )

    def _place_of(self, row: Row) -> Place:
        return getattr(row, self.column), row.pk

    def _place(self, cursor: str) -> Place:
        try:
            time, key = cursor.split("_")
            return EPOCH + int(time) * _MICROSECOND, key and self.matching.model._meta.pk.to_python(key)
        except (ValueError, OverflowError, ValidationError) as error:
            raise Invalid("This cursor is not from a `next` link of this list.", field="cursor") from error


def _cursor(place: Place) -> str:
    return f"{(place[0] - EPOCH) // _MICROSECOND}_{place[1]}"
