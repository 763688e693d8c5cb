"""Keyset pagination of a long table, newest first, at a cost that does not depend on its length.

An index gives the next `WINDOW` rows, and the other conditions are applied to those alone. If they do not
fill a page, the page says how far back it searched, and its cursor continues from there.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models.tally import EPOCH

Row = TypeVar("Row", bound=Model)
# A time, and the key that breaks ties. An empty key is past all rows of that time.
Position = tuple[datetime, Any]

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
    matching: QuerySet[Row]  # All conditions that SQL can evaluate.
    column: str
    # Keeps, in order, the rows that match in Python.
    post_filter: Callable[[list[Row]], Iterable[Row]] = iter

    def page(self, cursor: str, size: int) -> Page[Row]:
        position = self._parse_cursor(cursor) if cursor else None
        remaining = self.indexed.filter(**{f"{self.column}__lt": position[0]}) if position else self.indexed
        # The window's end does not depend on the search text, so it leaks nothing about rows that
        # `post_filter` rejects.
        edge = list(
            remaining.order_by(f"-{self.column}").values_list(self.column, flat=True)[WINDOW - 1 : WINDOW + 1]
        )
        floor = edge[0] if len(edge) == 2 else None
        window = self.matching.filter(**{f"{self.column}__gte": floor}) if floor else self.matching
        rows = list(islice(self._read(window, position, size + 1), size + 1))
        if len(rows) > size:
            return Page(rows[:size], _format_cursor(self._position_of(rows[size - 1])))
        return Page(rows, _format_cursor((floor, "")) if floor else None, floor)

    def _read(self, rows: QuerySet[Row], position: Position | None, batch_size: int) -> Iterator[Row]:
        while True:
            found = list(rows.filter(self._after(position)).order_by(f"-{self.column}", "-pk")[:batch_size])
            yield from self.post_filter(found)
            if len(found) < batch_size:
                return
            # Many rows may pass the conditions and fail `post_filter`.
            position, batch_size = self._position_of(found[-1]), max(batch_size, min(2 * batch_size, 400))

    def _after(self, position: Position | None) -> Q:
        if position is None:
            return Q()
        earlier = Q((f"{self.column}__lt", position[0]))
        return (
            earlier
            if position[1] == ""
            else Q((f"{self.column}__lte", position[0])) & (earlier | Q(pk__lt=position[1]))
        )

    def _position_of(self, row: Row) -> Position:
        return getattr(row, self.column), row.pk

    def _parse_cursor(self, cursor: str) -> Position:
        try:
            time, key = cursor.split("_")
            return EPOCH + int(time) * _MICROSECOND, key and self.matching.model._meta.pk.to_python(key)
        except (ValueError, OverflowError, ValidationError) as error:
            raise Invalid(_("This cursor is not from a link of this list."), field="cursor") from error


def _format_cursor(position: Position) -> str:
    return f"{(position[0] - EPOCH) // _MICROSECOND}_{position[1]}"
