"""Warns an admin whose change leaves too few people who can approve."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from console.queries.shortfalls import Approvers, new_shortfalls


@contextmanager
def warning_of_shortfalls(request: HttpRequest) -> Iterator[None]:
    """The change itself is never refused: taking someone's access away must not wait for a replacement."""
    before = Approvers.current()
    yield
    if found := new_shortfalls(before, Approvers.current()):
        messages.warning(request, " ".join([_("Too few people can approve now."), *found]))
