"""Draws the two arguments of a call that replaces text as one diff. Every line of both is in it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, repeat
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.policy.invisible import split_invisible
from console.policy.variations import common_prefix_length
from console.templatetags.marks import mark_invisible, render_mark

_NOUNS = ("", "string", "str", "text", "content", "contents", "code", "source", "snippet", "lines", "body")
_VERBS = (
    *(("old", "new"), ("original", "new"), ("original", "updated"), ("original", "modified")),
    *(
        (old, new)
        for old in ("search", "find", "old", "original", "target")
        for new in ("replace", "replacement", "replacewith")
    ),
)
_PAIRS = [(old + noun, new + noun) for old, new in _VERBS for noun in _NOUNS]

_MAX_CHARACTERS = 200_000
_MAX_LINES = 5000
_MAX_COMPARED = 400  # Lines or words on one side. The time to compare them grows faster than their square.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|[ \t]+|.", re.DOTALL)  # Chinese and Japanese: each character.

Word = tuple[str, bool]  # Its text, and whether that is the name of hidden characters.
Line = tuple[Word, ...]
_RETURN: Word = ("U+000D", True)


class Effort:
    """Shared by the diffs of one value. Once it is spent, only what two texts begin and end with is matched."""

    def __init__(self) -> None:
        self._pairs = 2 * _MAX_COMPARED**2

    def covers(self, left: int, right: int) -> bool:
        if max(left, right) > _MAX_COMPARED or left * right > self._pairs:
            return False
        self._pairs -= left * right
        return True


def replacement_keys(data: dict[str, Any]) -> tuple[str, str] | None:
    """Return the keys of the text to replace and of what replaces it, in any spelling."""
    keys = {re.sub("[_-]", "", str(key).lower()): key for key, item in data.items() if isinstance(item, str)}
    if len(keys) < 2:
        return None
    return next(((keys[old], keys[new]) for old, new in _PAIRS if old in keys and new in keys), None)


def render_diff(old_name: str, old: str, new_name: str, new: str, effort: Effort) -> SafeString | None:
    """Return a row for a `<dl class="values">`, or None if the two are better shown apart."""
    is_too_long = len(old) + len(new) > _MAX_CHARACTERS or old.count("\n") + new.count("\n") > _MAX_LINES
    # A Windows line ending is ordinary, unless it is what changes.
    marks_returns = ("\r\n" in old) != ("\r\n" in new) and "\n" in old and "\n" in new
    if is_too_long or (before := _lines(old, marks_returns)) == (after := _lines(new, marks_returns)):
        return None
    rows: list[tuple[str, SafeString]] = []
    for same, removed, added in _changes(before, after, effort):
        if same:
            rows += (("span", _draw(line)) for line in removed)
        else:
            rows += _changed_rows(removed, added, effort)
    return format_html(
        '<dt class="diff-names"><del>{}</del> <ins>{}</ins></dt><dd class="block"><div class="diff">{}</div></dd>',
        mark_invisible(old_name),
        mark_invisible(new_name),
        format_html_join("", "<{0}>{1}</{0}>", rows),
    )


def _lines(text: str, marks_returns: bool) -> list[Line]:
    """Hidden characters are found before the text is split, since that depends on their neighbours."""
    lines: list[list[Word]] = [[]]
    for piece, is_mark in split_invisible(text):
        for word in [piece] if is_mark else _WORD.findall(piece):
            if word == "\n":
                lines.append([])
            elif word == "\r" and marks_returns:
                lines[-1].append(_RETURN)
            else:
                lines[-1].append((word, is_mark))
    return [tuple(line) for line in lines] if text else []


def _changes(
    old: Sequence[Any], new: Sequence[Any], effort: Effort
) -> Iterator[tuple[bool, Sequence[Any], Sequence[Any]]]:
    """Yield each stretch as (whether it is the same, its part of `old`, its part of `new`)."""
    start = common_prefix_length(old, new)
    end = common_prefix_length(old[start:][::-1], new[start:][::-1])
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    yield True, old[:start], new[:start]
    if not effort.covers(len(left), len(right)):
        yield False, left, right
    else:
        for kind, a, b, c, d in SequenceMatcher(None, left, right).get_opcodes():
            yield kind == "equal", left[a:b], right[c:d]
    yield True, old[len(old) - end :], new[len(new) - end :]


def _changed_rows(
    removed: Sequence[Line], added: Sequence[Line], effort: Effort
) -> list[tuple[str, SafeString]]:
    """Where lines are replaced one for one, the words that differ stand out."""
    if len(removed) == len(added):
        old, new = zip(*map(_with_changed_words, removed, added, repeat(effort)), strict=True)
    else:
        old, new = tuple(map(_draw, removed)), tuple(map(_draw, added))
    return [*(("del", line) for line in old), *(("ins", line) for line in new)]


def _with_changed_words(old: Line, new: Line, effort: Effort) -> tuple[SafeString, SafeString]:
    changes = list(_changes(old, new, effort))
    if 2 * sum(len(words) for same, words, _new in changes if same) < min(len(old), len(new)):
        return _draw(old), _draw(new)  # What two different lines share is mostly spaces.

    return (
        _draw_parts((same, words) for same, words, _new in changes),
        _draw_parts((same, words) for same, _old, words in changes),
    )


def _draw_parts(parts: Iterable[tuple[bool, Sequence[Word]]]) -> SafeString:
    drawn = (_draw(words) if same else _draw_changed(words) for same, words in parts if words)
    return format_html_join("", "{}", zip(drawn))


def _draw_changed(words: Sequence[Word]) -> SafeString:
    return format_html("<b>{}</b>", _draw([_RETURN if w == ("\r", False) else w for w in words]))


def _draw(words: Sequence[Word]) -> SafeString:
    pieces: list[str] = []
    for is_mark, group in groupby(words, key=lambda word: word[1]):
        texts = [text for text, _is_mark in group]
        pieces += map(render_mark, texts) if is_mark else ["".join(texts).replace("\r", "")]
    return format_html_join("", "{}", zip(pieces))
