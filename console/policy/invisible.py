"""Finds what a reader would miss in a text: characters that draw nothing or reorder it, and long blanks."""

import json
from collections.abc import Iterator

import regex

_RIGHT_TO_LEFT = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}--\p{Cf}]"
# A letter of a script whose spelling uses joiners, such as Persian or Hindi.
_JOINING = r"[[\p{L}\p{M}]&&[\u0600-\u0dff\u1000-\u109f\u1780-\u18af]]"
_FLAG_TAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in name) for name in ("gbeng", "gbsct", "gbwls"))
_LEGITIMATE_USES = [
    r"\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}]?\u200d(?=\p{Extended_Pictographic})",
    rf"\U0001f3f4(?:{_FLAG_TAGS})\U000e007f",
    r"\p{Extended_Pictographic}[\ufe0e\ufe0f]|[0-9#*]\ufe0f\u20e3",
    r"(?<=\p{Han})[\ufe00-\ufe02\U000e0100-\U000e011f]",
    rf"(?<={_JOINING})[\u200c\u200d\u180b-\u180e](?={_JOINING}|\s|$)",
    rf"(?<={_RIGHT_TO_LEFT}[\p{{P}}\p{{M}}]?)[\u200e\u200f\u061c]",
    r"[\u0600-\u0605\u06dd\u070f\u08e2]",  # Format characters that are drawn.
    r"\r\n(?!(?:\h*\r?\n){3})",
    r"(?<=\n)[ \t]{8,32}(?=\S)",  # Indentation.
]
_INVISIBLE = r"[[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2000-\u200a\u205f\u2800]--[\t\n]]"
_FINDER = regex.compile(
    rf"(?:{'|'.join(_LEGITIMATE_USES)})(*SKIP)(*FAIL)"
    rf"|(?P<lines>(?:\r?\n\h*){{3,}}\r?\n)|(?P<blanks>\h{{8,}})|(?P<same>{_INVISIBLE})(?P=same)*",
    regex.VERSION1,
)
_MAX_LAYOUT_LINES = 10
_MAX_LAYOUT_CHARACTERS = 120


def split_invisible(text: str, *, allow_layout: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield the text as (piece, is_marker). A marker names the invisible characters that it replaces.

    `allow_layout` leaves the few blank lines and the padding that a result or a report is laid out with.
    """
    end = 0
    for found in _FINDER.finditer(text):
        yield text[end : found.start()], False
        end, count = found.end(), len(found[0])
        if allow_layout and not found["same"] and _is_layout(found[0]):
            yield found[0], False
        elif found["lines"]:
            yield f"↵×{found[0].count(chr(10))}", True
        elif found["blanks"]:
            yield ("⇥" if "\t" in found[0] else "␣") + f"×{count}", True
        else:
            yield f"U+{ord(found['same']):04X}" + (f"×{count}" if count > 1 else ""), True
    yield text[end:], False


def _is_layout(blank: str) -> bool:
    is_plain = not blank.strip(" \t\r\n")
    return is_plain and len(blank) <= _MAX_LAYOUT_CHARACTERS and blank.count("\n") <= _MAX_LAYOUT_LINES


def reveal_invisible(text: str) -> str:
    """Return plain text with a visible marker in place of each run of invisible characters."""
    return "".join(f"⟨{piece}⟩" if is_marker else piece for piece, is_marker in split_invisible(text))


def escape_invisible(json_text: str) -> str:
    """Return equivalent JSON in which invisible characters are written as escapes."""
    return _FINDER.sub(lambda found: json.dumps(found[0])[1:-1] if found["same"] else found[0], json_text)
