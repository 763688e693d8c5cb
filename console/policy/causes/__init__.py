"""Words a cause. The record keeps it in English too, for the API, notifications and search."""

from typing import Any

from django.utils import translation

from console.policy.causes import approvals, runs, schedules, stops
from console.protocol.causes import VERBATIM, Cause, verbatim
from console.protocol.values import as_text

# A code is stored, so it keeps its meaning and its parameters for good.
SENTENCES: dict[str, Any] = {
    VERBATIM: "%(text)s",
    **approvals.SENTENCES,
    **runs.SENTENCES,
    **schedules.SENTENCES,
    **stops.SENTENCES,
}


def for_reader(cause: Cause) -> str:
    return _join(cause.sentences, " ")


def in_english(cause: Cause) -> str:
    if not cause:
        return ""
    with translation.override(None):
        return for_reader(cause)


def stored_text(sentences: Any, english: str) -> str:
    """Word a stored cause. It may be from before codes, or have been redacted or deleted."""
    try:
        return for_reader(Cause(sentences)) or english
    except (LookupError, TypeError, ValueError):
        return english


def checked(cause: Cause) -> Cause:
    """For one that a runner has sent. If it cannot be worded, its data is shown."""
    return cause if stored_text(cause.sentences, "") else verbatim(as_text(cause.sentences or ""))


def _join(sentences: list[dict[str, Any]], separator: str) -> str:
    return separator.join(SENTENCES[each["code"]] % _worded(each["params"]) for each in sentences)


def _worded(params: dict[str, Any]) -> dict[str, Any]:
    separator = translation.pgettext("between items", "; ")
    return {
        name: _join(value, separator) if isinstance(value, list) else value
        for name, value in dict(params).items()
    }
