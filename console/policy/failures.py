"""Which failures have the same cause, and which make a burst."""

import re
from datetime import timedelta

BURST_GAP = timedelta(minutes=1)  # A failure that follows another within this time belongs to its burst.

_VARIES = "\0"  # No stored text holds it.
# Kept as they are: the name of an exception, and an HTTP status. 401 and 503 have different remedies.
_TELLING = re.compile(
    r"(^[A-Za-z_][\w.]*:|(?i:\b(?:http(?: error)?|status(?:[ _]code)?|error[ _]code))\W{1,4}[45]\d\d\b)",
    re.ASCII,
)
_URL_PATH = re.compile(r"(?<=://)([^\s/?#'\"]*+)[^\s'\"]*+")
_VARYING = re.compile(
    r"""
    (?<![\w.%+-]) [\w.%+-]++ @ [\w.-]++                                 # An e-mail address
    | (?<![^\W_]) [0-9A-Fa-f]{8} (?:-[0-9A-Fa-f]{4}){3} -[0-9A-Fa-f]{12}  # A UUID, whose parts may lack a digit
    | (?:(?<=\s)-)? (?<![^\W_]) [A-Za-z]*+ \d [^\W_]*+                  # A number, or a word with a digit
    | (?<=[a-z]_) (?=[A-Za-z]{14}) (?:[a-z]*+[A-Z]){5} [A-Za-z]*+       # A random id without one: call_aBcD…
    | (?<=input_value=) [^\n]{0,200}? (?=,\ input_type=)                # The value that Pydantic quotes
    """,
    re.ASCII | re.VERBOSE,
)
_SERIES = re.compile(rf"{_VARIES}(?:[-_.,:/+ ]{{0,2}}{_VARIES})++")  # A date, an amount, an address, a list.
_COUNTED = re.compile(rf"{_VARIES}(?: [a-z]++){{1,2}}")  # Its noun may be singular or plural.


def error_kind(text: str) -> str:
    """Return the text without what varies between two occurrences of one error, such as ids and numbers."""
    parts = _TELLING.split(_URL_PATH.sub(r"\1", text))
    parts[::2] = (_VARYING.sub(_VARIES, part) for part in parts[::2])
    kind = _SERIES.sub(_VARIES, " ".join("".join(parts).split()))
    return _COUNTED.sub(lambda found: re.sub(r"s\b", "", found[0]), kind)
