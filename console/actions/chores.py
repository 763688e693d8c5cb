"""What the chores that workers repeat have in common."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from console.actions.errors import DATABASE_LOST

T = TypeVar("T")


def each_apart(items: Iterable[T], step: Callable[[T], object]) -> None:
    """An item that fails stays due, and must not stand in the way of the others. Its error comes last."""
    fault = None
    for item in items:
        try:
            step(item)
        except DATABASE_LOST:
            raise
        except Exception as error:
            fault = error
    if fault:
        raise fault
