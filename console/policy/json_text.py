"""Says in plain words why a text that a person typed is not JSON."""

from json import JSONDecodeError

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.policy.limits import JSON_DEPTH

# By how Python's own message begins.
_CAUSES = {
    "Expecting value": gettext_lazy("a value is missing, or text is not in double quotes"),
    "Expecting property": gettext_lazy("a name in double quotes is missing, or a comma is left over"),
    "Expecting ','": gettext_lazy("a comma or a closing bracket is missing"),
    "Expecting ':'": gettext_lazy("a colon is missing"),
    "Illegal trailing": gettext_lazy("a comma is left over"),
    "Unterminated string": gettext_lazy("a double quote is never closed"),
    "Invalid control": gettext_lazy("a line break or tab in quotes must be written \\n or \\t"),
    "Invalid \\": gettext_lazy("a backslash must be written twice"),
    "Extra data": gettext_lazy("more follows after the value has ended"),
}


def json_fault(error: ValueError | RecursionError) -> str:
    """Return a clause for what `json.loads` raised. It never quotes the text, which may hold a secret."""
    if isinstance(error, RecursionError):
        return _("it is nested deeper than the limit of %(levels)s levels") % {"levels": JSON_DEPTH}
    if not isinstance(error, JSONDecodeError):
        return _("a number in it is too large, or is not a number")
    if not error.doc.strip():
        return _("it is empty")
    if not error.doc[error.pos :].strip():
        return _("it ends before every bracket is closed")
    causes = (cause for start, cause in _CAUSES.items() if error.msg.startswith(start))
    parts = {"cause": next(causes, _("it cannot be read")), "line": error.lineno, "column": error.colno}
    if "\n" in error.doc.strip():
        return _("%(cause)s (line %(line)d, character %(column)d)") % parts
    return _("%(cause)s (character %(column)d)") % parts
