"""Keeps outside text from being read as markup by a chat."""

import re

# Several chats find mentions and links even in a message that is sent as plain text, and share no way to
# escape them: <at user_id="all">, <!channel>, @everyone, [label](address). A look-alike or a space works in all.
_MARKUP = re.compile(r"<(?=[^\s\d=])|(?<![A-Za-z0-9])@(?=\w)|\](?=[(\[:])")
_HARMLESS = {"<": "＜", "@": "＠", "]": "] "}
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _MARKUP.sub(lambda found: _HARMLESS[found[0]], _UNSEEN.sub("", text))


def one_line(text: str, most: int) -> str:
    """So that it cannot pose as another line of the message."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"
