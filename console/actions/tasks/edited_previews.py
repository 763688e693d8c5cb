"""Checks the previews in what a person gives. One that comes back unchanged stands for its whole value."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from django.utils.translation import gettext as _

from console.errors import Invalid
from console.protocol.large_values import PREFIX, REFERENCE, values_in
from console.protocol.leaves import map_leaves
from console.protocol.secrets import mask


def checked_previews(given: Any, shown: Callable[[], Any], *, field: str) -> Any:
    """Return `given` with each preview exactly as it is in what the person was `shown`, or raise `Invalid`.

    The graph gets the value that a reference names, so a change to the text around one would be lost.
    """

    @cache
    def originals() -> dict[str, str]:
        return {_as_sent(text): text for text in texts_in(shown()) if PREFIX in text}

    def checked(text: str) -> str:
        if PREFIX not in text or not REFERENCE.search(text):
            return text
        if original := originals().get(_as_sent(text)):
            return original
        if values_in(text) <= values_in([*originals()]):
            message = _(
                "Only the beginning of a large value is shown, so it cannot be edited in place. Leave it as it "
                "was, or replace all of it, including its last line."
            )
        else:
            message = _(
                "This refers to a large value that is not part of what you are editing. Give the value itself."
            )
        raise Invalid(message, field=field)

    return map_leaves(given, checked)


def texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from texts_in(item)


def _as_sent(text: str) -> str:
    """A browser rewrites line breaks, a form trims, and the API masks."""
    return mask(text).replace("\r\n", "\n").replace("\r", "\n").strip()
