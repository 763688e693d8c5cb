"""Finds a pattern's matches without trying it at every character. Each gives exactly what `finditer` would.

A lookbehind sees past the start of a search, so a part of a text can be searched by itself.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import regex

Pattern: TypeAlias = "regex.Pattern[str]"
Matches: TypeAlias = "Iterator[regex.Match[str]]"

_LONG_CHARACTERS = 2000
_SLICE_CHARACTERS = 1 << 16
_MAX_HINT_CHARACTERS = 1000
_ODD_CASES = "İıſ"  # They match ASCII letters in any case, but `lower` does not make them those.


def find_all(pattern: Pattern, text: str, start: int = 0, end: int | None = None) -> Matches:
    """A long search releases the GIL. For a short one, getting it back would take longer than the search."""
    end = len(text) if end is None else end
    return pattern.finditer(text, start, end, concurrent=end - start > _LONG_CHARACTERS)


def _find_hint(hint: re.Pattern[str], text: str, start: int) -> int | None:
    """`re` is faster at this, but keeps the GIL, so it gets a slice at a time."""
    while start < len(text):
        end = start + _SLICE_CHARACTERS
        if (found := hint.search(text, start, end + _MAX_HINT_CHARACTERS)) and found.start() < end:
            return found.start()
        start = end
    return None


@dataclass(frozen=True)
class Prefilter:
    """Every match holds a match of `hint`."""

    hint: str

    @cached_property
    def _hint(self) -> re.Pattern[str]:
        return re.compile(self.hint)

    def matches(self, pattern: Pattern, text: str) -> Matches:
        if _find_hint(self._hint, text, 0) is not None:
            yield from find_all(pattern, text)


EVERYWHERE = Prefilter("")


class InWord(Prefilter):
    """And no match holds a space, or looks ahead."""

    def matches(self, pattern: Pattern, text: str) -> Matches:
        end = 0
        while (at := _find_hint(self._hint, text, end)) is not None:
            start, end = max(end, text.rfind(" ", end, at)), text.find(" ", at) % (len(text) + 1)
            yield from find_all(pattern, text, start, end)


@dataclass(frozen=True)
class InNumber(Prefilter):
    """Every match lies in a run of digits and separators, but for a sign before it and a check letter after it."""

    hint: str = "[0-9][0-9 ().-]{7}"
    _REST = re.compile("[0-9 ().-]*")

    def matches(self, pattern: Pattern, text: str) -> Matches:
        end = 0
        while (at := _find_hint(self._hint, text, end)) is not None:
            end = rest.end() if (rest := self._REST.match(text, at)) else at
            yield from find_all(pattern, text, max(at - 1, 0), end + 3)  # The letter, and a lookahead of two.


@dataclass(frozen=True)
class AfterName(Prefilter):
    """And every match starts with one of the `names`, which are patterns, in any case."""

    names: tuple[str, ...]

    @cached_property
    def _names(self) -> re.Pattern[str] | None:
        source = "|".join(self.names)
        has_simple_cases = all(each.isascii() or each.lower() == each.upper() for each in source)
        return re.compile(source.lower()) if has_simple_cases else None

    def matches(self, pattern: Pattern, text: str) -> Matches:
        if self._names is None or any(each in text for each in _ODD_CASES):
            yield from super().matches(pattern, text)
        elif _find_hint(self._hint, text, 0) is not None:
            lowered, start = text.lower(), 0
            while (at := _find_hint(self._names, lowered, start)) is not None:
                if found := pattern.match(text, at):
                    yield found
                start = found.end() if found else at + 1
