"""Hides personal data and keys in a copy of a text or a value. The original is never changed."""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import regex
from pydantic_core import from_json

from console.policy.attachments import encoded_image_type
from console.policy.histories import is_stored_marker
from console.policy.personal_data import (
    DETECTORS,
    SENSITIVE_FIELDS,
    Detector,
    field_detector,
    field_name_pattern,
)
from console.protocol.attachments import REFERENCE
from console.protocol.large_values import PREVIEW_CHARACTERS, read_preview
from console.protocol.secrets import mask
from console.protocol.values import sanitize_text, to_masked_json

REDACTED = "[redacted]"
HIDDEN_IMAGE = "[image]"
REDACTION_TIMED_OUT = "[hidden: a redaction pattern took too long]"

# The console's own keys in an event, a message or an audit entry. Pages are built from their values.
_STRUCTURAL_KEYS = frozenset(
    (
        *("kind", "task", "call", "approval", "node", "place", "path", "superstep", "checkpoint", "next"),
        *("inside", "subgraph", "changed", "tool", "model", "by", "edited_by", "votes", "group", "worker"),
        *("not_before", "stop_reason", "risk", "level", "verdict", "limit", "role", "name", "tool_call_id"),
    )
)
# Chinese keyboards type full-width forms. The mapping is one to one, so offsets hold for the original.
_TO_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" ")),
    **dict.fromkeys(range(0x2010, 0x2014), ord("-")),
}
_SENTENCE_END = regex.compile(r"[.!?] |[\n。！？]")
# Its digits could pass for a phone number.
_FILE_REFERENCE = regex.compile(rf"(data:[\w/.+-]{{0,100}};base64,)?{REFERENCE.pattern}")
_ESCAPED_LETTERS = re.compile(r"(?:\\+u(?!00[0-7])[0-9a-fA-F]{4})+")
_CLOSING = re.compile(r'"?[\]}]+\Z')
_decode_first = json.JSONDecoder().raw_decode
_MAX_REPEATS = 100_000
_SHORT_CHARACTERS = 200
_MAX_REMEMBERED_CHARACTERS = 4_000_000
_CONTEXT_CHARACTERS = 100
# The CPU time budget of custom patterns: its cap, and how much each text and each character adds to it.
_MAX_SECONDS, _SECONDS_PER_TEXT, _SECONDS_PER_CHARACTER = 0.5, 0.001, 0.000_002

Span = tuple[int, int, str]


@dataclass(frozen=True)
class Settings:
    """What an administrator adds to the built-in fields and patterns."""

    fields: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    @cached_property
    def key_pattern(self) -> "regex.Pattern[str]":
        return regex.compile(rf"{field_name_pattern(SENSITIVE_FIELDS + self.fields)}\s*$")

    @cached_property
    def built_in(self) -> tuple[Detector, ...]:
        return (field_detector(REDACTED, SENSITIVE_FIELDS + self.fields), *DETECTORS)

    @cached_property
    def any_hint(self) -> re.Pattern[str]:
        """No built-in detector finds anything in a text without it."""
        return re.compile("|".join(dict.fromkeys(detector.prefilter.hint for detector in self.built_in)))

    @cached_property
    def custom(self) -> tuple[Detector, ...]:
        return tuple(Detector(REDACTED, pattern) for pattern in self.patterns)


@lru_cache(maxsize=4)
def _cached_settings(settings: Settings) -> Settings:
    """Return the cached equal instance, whose patterns are already compiled."""
    return settings


def _is_image(text: str) -> bool:
    """Or the beginning of one. What it shows cannot be searched, and its header may name a person or a place."""
    return len(text) > _SHORT_CHARACTERS and bool(encoded_image_type(text.rstrip("=\r\n")))


class Redactor:
    """Redacts one page, export or stream, whose texts share one time budget for custom patterns.

    A text that exceeds it is hidden whole, so a slow pattern can neither hang a process nor let data through.
    """

    def __init__(self, settings: Settings, *, wants_previews: bool = False) -> None:
        """With `wants_previews`, a row's large fields are shortened before they are redacted."""
        self.wants_previews = wants_previews
        self._settings = _cached_settings(settings)
        self._seconds_left = _MAX_SECONDS
        self._texts: dict[str, str] = {}  # Keys, prompts and results repeat.
        self._sensitive_keys: dict[str, bool] = {}
        self._remembered_characters = 0

    def __call__(self, value: Any) -> Any:
        """Return any value as redacted JSON data."""
        return self._redact_data(to_masked_json(value))

    def record(self, data: dict[str, Any]) -> dict[str, Any]:
        """Redact the `data` of an event, a message or an audit entry, except structural keys and numbers."""
        return {
            key: item if key in _STRUCTURAL_KEYS or isinstance(item, int | float) else self(item)
            for key, item in data.items()
        }

    def text(self, text: str) -> str:
        if (redacted := self._texts.get(text := mask(text))) is not None:
            return redacted
        if _is_image(text):
            return HIDDEN_IMAGE
        # The digits of its reference could pass for a phone number.
        if (preview := read_preview(text)) and len(preview.start) <= PREVIEW_CHARACTERS:
            return self._remember(text, replace(preview, start=self.beginning(preview.start)).text)
        try:
            return self._remember(text, _mask_spans(text, self.spans(text), 0, len(text)))
        except TimeoutError:
            return REDACTION_TIMED_OUT

    def beginning(self, text: str) -> str:
        """Redact a text that was cut short, and leave out an end that could be half of something to hide."""
        if _is_image(text):
            return HIDDEN_IMAGE
        if text.startswith(("{", "[")):
            # Letters may be escaped in JSON inside its last text.
            text = _ESCAPED_LETTERS.sub(_unescaped, "".join(self._json_pieces(text)))
        tail = max(0, len(text) - PREVIEW_CHARACTERS)  # The search for halves is quadratic at worst.
        try:
            return _mask_spans(text, self.spans(text), 0, tail + self.stable_length(text[tail:]))
        except TimeoutError:
            return REDACTION_TIMED_OUT

    def _json_pieces(self, text: str) -> Iterator[str]:
        """Redact as data each value that the text begins with, of which the last may be cut short."""
        while text.startswith(("{", "[")):
            try:
                end = _decode_first(text)[1]
            except (ValueError, RecursionError):
                with suppress(ValueError, RecursionError):
                    data = to_masked_json(from_json(text, allow_partial="trailing-strings"))
                    if (hidden := self._redact_data(data)) != data:
                        text = _CLOSING.sub("", json.dumps(hidden, ensure_ascii=False))
                break
            rest = text[end:].lstrip()
            yield self._redact_data(text[:end]) + text[end : len(text) - len(rest)]
            text = rest
        yield text

    def _remember(self, text: str, redacted: str) -> str:
        self._remembered_characters += len(text) + _SHORT_CHARACTERS  # An entry has a size of its own.
        if self._remembered_characters > _MAX_REMEMBERED_CHARACTERS:
            self._texts, self._sensitive_keys, self._remembered_characters = {}, {}, 0
        self._texts[text] = redacted
        return redacted

    def _is_sensitive(self, key: str) -> bool:
        if (known := self._sensitive_keys.get(key)) is None:
            found = self._settings.key_pattern.search(key, concurrent=len(key) > _SHORT_CHARACTERS)
            known = self._sensitive_keys[key] = bool(found)
        return known

    def spans(self, text: str) -> list[Span]:
        """Return the spans to hide, in order, with overlaps merged."""
        found: list[Span] = []
        for detector, match in self._matches(text, partial=False):
            if detector.validate(match[0]):
                start, end = match.span("hide" if match.groupdict().get("hide") else 0)
                found.append((start, end, detector.mask))
        joined: list[Span] = []
        for start, end, label in sorted(found, key=lambda span: (span[0], -span[1])):
            if joined and start < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]), joined[-1][2])
            else:
                joined.append((start, end, label))
        return joined

    def stable_length(self, text: str) -> int:
        """Return the length of the prefix whose redaction cannot change, whatever text follows."""
        return min((match.start() for _, match in self._matches(text, partial=True)), default=len(text))

    def _matches(self, text: str, *, partial: bool) -> Iterator[tuple[Detector, "regex.Match[str]"]]:
        def search(detector: Detector, subject: str, timeout: float | None = None) -> list[Any]:
            pattern = detector.partial_pattern if partial else detector.pattern
            concurrent = bool(timeout) or len(subject) > _SHORT_CHARACTERS
            found = pattern.finditer(subject, partial=partial, timeout=timeout, concurrent=concurrent)
            return [(detector, match) for match in found]

        narrow = text if text.isascii() else text.translate(_TO_HALF_WIDTH)
        if partial:
            for detector in self._settings.built_in:
                yield from search(detector, narrow)
        elif len(narrow) > _SHORT_CHARACTERS or self._settings.any_hint.search(narrow):
            for detector in self._settings.built_in:
                for match in detector.prefilter.matches(detector.pattern, narrow):
                    yield detector, match
        for detector in self._settings.custom:
            refill = _SECONDS_PER_TEXT + _SECONDS_PER_CHARACTER * len(text)
            self._seconds_left = min(max(self._seconds_left, 0) + refill, _MAX_SECONDS)
            began = time.thread_time()
            try:
                matches = search(detector, text, self._seconds_left)
            except MemoryError as error:
                raise TimeoutError from error
            finally:
                self._seconds_left -= time.thread_time() - began
            yield from matches

    def _redact_data(self, data: Any) -> Any:
        if is_stored_marker(data):  # Its history is found by its numbers.
            return data
        if isinstance(data, dict):
            hidden: dict[str, Any] = {}
            for position, (key, item) in enumerate(data.items(), 1):
                sensitive = self._is_sensitive(key) and item not in (None, "") and not isinstance(item, bool)
                new_key = self.text(key)
                hidden[f"{new_key} {position}" if new_key in hidden else new_key] = (
                    REDACTED if sensitive else self._redact_data(item)
                )
            return hidden
        if isinstance(data, list):
            return [self._redact_data(item) for item in data]
        if type(data) is int:
            return data if (text := self.text(str(data))) == str(data) else text
        if not isinstance(data, str) or _FILE_REFERENCE.fullmatch(data):
            return data
        if data.startswith(("{", "[")):
            # Tools answer with JSON as text, in which fields have names and Chinese may be escaped.
            with suppress(ValueError, RecursionError):
                inner = to_masked_json(json.loads(data))
                return (
                    data
                    if (new := self._redact_data(inner)) == inner
                    else json.dumps(new, ensure_ascii=False)
                )
        return self.text(data)


class StreamRedactor:
    """Redacts streamed text. A match may span chunks, so a tail that could begin one is held back."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._text, self._context_length = "", 0  # Some context already sent, then what is held back.
        self._received = self._sent = 0
        self._resyncing = False

    def add(self, offset: int, piece: str) -> tuple[int, str]:
        """Return the offset in the redacted text, and the text that may be shown now."""
        if offset != self._received:
            # After a gap, this may be the second half of a match. Resume at the next sentence.
            self._text, self._context_length, self._resyncing = "", 0, True
            self._sent = max(self._sent + 1, offset)
        self._received = offset + len(piece)
        if self._resyncing:
            if not (found := _SENTENCE_END.search(piece)):
                return self._sent, ""
            piece, self._resyncing = piece[found.end() :], False
        text = self._text + piece
        try:
            spans, end = self._redactor.spans(text), self._redactor.stable_length(text)
        except TimeoutError:
            self._received = -1
            return self._sent, ""
        end = max(self._context_length, next((start for start, stop, _ in spans if start < end < stop), end))
        redacted = _mask_spans(text, spans, self._context_length, end)
        kept = max(0, end - _CONTEXT_CHARACTERS)
        self._text, self._context_length = text[kept:], end - kept
        self._sent += len(redacted)
        return self._sent - len(redacted), redacted


def pattern_error(pattern: str) -> str | None:
    """Return why a custom pattern is invalid, or None."""
    # The engine expands counted repeats when it compiles, which no time-out covers.
    if regex.search(r"\(\?[\w^-]*x", pattern):
        return "Write it on one line, without the flag x."
    if math.prod(int(count) or 1 for count in regex.findall(r"(?<!\\)\{(\d+)", pattern)) > _MAX_REPEATS:
        return f"Its repeat counts, multiplied, pass {_MAX_REPEATS:,}. Use + for a long run."
    detector = Detector(REDACTED, pattern)
    try:
        detector.partial_pattern  # noqa: B018
        if detector.pattern.search("", timeout=0.1):
            return "It matches where there is no text. Use + in place of *."
        for character in "a1 ":
            detector.pattern.search(character * 64 + "\0", timeout=0.1)
    except (TimeoutError, MemoryError):
        return "It takes too long on ordinary text. Avoid a repeat of a repeat, such as (a+)+."
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        return f"It is not a regular expression: {error}."
    return None


def _unescaped(escapes: re.Match[str]) -> str:
    return sanitize_text(json.loads('"' + re.sub(r"\\+", r"\\", escapes[0]) + '"'))


def _mask_spans(text: str, spans: list[Span], start: int, end: int) -> str:
    parts = []
    for first, last, label in spans:
        if last > start and first < end and start < end:
            parts += [text[start:first], label]
            start = last
    return "".join([*parts, text[start:end]])
