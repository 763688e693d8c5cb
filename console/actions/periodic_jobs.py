"""Helpers for the workers' periodic jobs."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from console.db.errors import DATABASE_CONNECTION_ERRORS

T = TypeVar("T")


def process_each(items: Iterable[T], process: Callable[[T], object]) -> None:
    """Process every item, then re-raise the last error.

    A failing item stays due, so it must not block the others. A lost database connection is raised at once.
    """
    last_error = None
    for item in items:
        try:
            process(item)
        except DATABASE_CONNECTION_ERRORS:
            raise
        except Exception as error:
            last_error = error
    if last_error:
        raise last_error
