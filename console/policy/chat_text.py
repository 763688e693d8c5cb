"""Keeps chat services from reading untrusted text as markup."""

import re

# Several chats find mentions and links even in a message that is sent as plain text, and share no way to
# escape them: <at user_id="all">, <!channel>, @everyone, [label](url). A look-alike or a space works in all.
_MARKUP = re.compile(r"<(?=[^\s\d=])|(?<![A-Za-z0-9])@(?=\w)|\](?=[(\[:])")
_REPLACEMENTS = {"<": "＜", "@": "＠", "]": "] "}
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


def neutralize_markup(text: str) -> str:
    return _MARKUP.sub(lambda found: _REPLACEMENTS[found[0]], _CONTROL_CHARACTERS.sub("", text))


def one_line(text: str, max_length: int) -> str:
    """Collapse whitespace and truncate, so that the text cannot pose as another line of the message."""
    line = " ".join(text.split())
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"
