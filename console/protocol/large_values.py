"""Large values. Each is stored once, as MessagePack, and everything else refers to it.

In JSON a **preview** takes its place: a text with the value's beginning, and then a reference. In a checkpoint or a
recorded result an extension does, which holds the preview and a reference to the exact value, secrets included.
"""

import hashlib
import json
import re
import string
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from . import packed
from .framing import MessageTooLarge
from .leaves import map_leaves
from .packed import Extension, pack, unpack

LARGE_BYTES = 128 * 1024
MAX_VALUE_BYTES = 128 * 1024 * 1024
MAX_REPEATED_BYTES = 2 * MAX_VALUE_BYTES
PREVIEW_CHARACTERS = 4000
PREFIX = "agentops-value:"
REFERENCE = re.compile(rf"{PREFIX}(?P<size>[0-9]{{1,10}}):(?P<digest>[0-9a-f]{{64}})")
CODE = 113  # Of the MessagePack extension. LangGraph counts its own up from 0.

_PREFIX_BYTES = PREFIX.encode()
_SEPARATOR = "…\n"
_ENDING = re.compile(rf"{_SEPARATOR}{REFERENCE.pattern}\Z")
_MAX_ENDING_CHARACTERS = 100
_MAX_WORD_CHARACTERS = 500
# What a word may be made of: all but blanks, or else, as in JSON without any, what keys mostly have.
_WORDS = [f"{string.ascii_letters}{string.digits}{marks}" for marks in (string.punctuation, "_+/=.@%-")]
_MAX_SEARCHED_ITEMS = 100  # A container with more is stored whole.
_KEPT_KEYS = ("args", "tool_calls", "__interrupt__")
_REQUEST_KEYS = ({"name", "args"}, {"action", "args"}, {"key", "message"})
_PREVIEW_ENCODER = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=lambda value: "…")


class ValueTooLarge(MessageTooLarge):
    def __init__(self) -> None:
        super().__init__(f"A value is too large to record: the limit is {MAX_VALUE_BYTES >> 20} MB.")


@dataclass(frozen=True)
class Preview:
    start: str
    size: int  # Of the whole, in bytes.
    digest: str

    @property
    def text(self) -> str:
        return f"{self.start}{_SEPARATOR}{PREFIX}{self.size}:{self.digest}"


def read_preview(value: Any) -> Preview | None:
    if type(value) is str and (ending := _ENDING.search(value, len(value) - _MAX_ENDING_CHARACTERS)):
        return Preview(value[: ending.start()], int(ending["size"]), ending["digest"])
    return None


def digest_of(content: bytes | bytearray) -> str:
    return hashlib.sha256(content).hexdigest()


def values_in(value: Any) -> set[str]:
    """Return the digests of the large values that JSON or MessagePack data may refer to."""
    found: set[str] = set()

    def collect(leaf: str | bytes) -> str | bytes:
        if (PREFIX in leaf) if isinstance(leaf, str) else (_PREFIX_BYTES in leaf):
            text = leaf if isinstance(leaf, str) else leaf.decode("latin-1")
            found.update(match["digest"] for match in REFERENCE.finditer(text))
        return leaf

    map_leaves(value, collect, (bytes,))
    return found


def expand_json(value: Any, whole: Callable[[str], Any]) -> Any:
    """`whole` takes a digest, and returns None for one that it does not know. That preview is only text."""

    def expand(text: str) -> Any:
        found = whole(preview.digest) if (preview := read_preview(text)) else None
        return text if found is None else found

    return map_leaves(value, expand)


def limiting_repeats(content_of: Callable[[str], bytes]) -> Callable[[str], bytes]:
    """Anyone can type a preview many times. Raises `ValueTooLarge` once the repeats alone pass the limit."""
    contents, repeated = dict[str, bytes](), 0

    def limited(digest: str) -> bytes:
        nonlocal repeated
        if digest not in contents:
            contents[digest] = content_of(digest)
        elif (repeated := repeated + len(contents[digest])) > MAX_REPEATED_BYTES:
            raise ValueTooLarge
        return contents[digest]

    return limited


def exact_digest(extension: bytes) -> str:
    return unpack(extension)[0].rpartition(":")[2]


def preview_in(extension: bytes) -> str:
    return unpack(extension)[1]


def expand_packed(data: bytes, content_of: Callable[[bytes], bytes]) -> bytes:
    """`content_of` takes the data of one of our extensions."""

    def expand(code: int, inner: bytes) -> Any:
        if code == CODE:
            return unpack(content_of(inner))
        return Extension(code, expand_packed(inner, content_of))

    return pack(unpack(data, expand)) if _PREFIX_BYTES in data else data


def is_message(value: Any) -> bool:
    return type(value) is dict and "content" in value and ("role" in value or "type" in value)


def holds_messages(value: Any) -> bool:
    """Pages and clients read messages, and a history is stored message by message anyway."""
    if type(value) is list:  # A stream pairs a message with its metadata.
        return all(map(is_message, value)) or (len(value) == 2 and is_message(value[0]))
    if is_message(value) or ("name" in value and "args" in value):
        return True
    return _holds(holds_messages, value.values())


def holds_requests(value: Any) -> bool:
    """A question's cards are made from the requests for approval in it."""
    if type(value) is list:
        return _holds(holds_requests, value)
    return any(keys <= value.keys() for keys in _REQUEST_KEYS) or _holds(holds_requests, value.values())


def _holds(test: Callable[[Any], bool], items: Collection[Any]) -> bool:
    is_few = len(items) <= _MAX_SEARCHED_ITEMS
    return is_few and any(type(item) in (dict, list) and item and test(item) for item in items)


@dataclass
class Splitter:
    """Takes the large values out of data: the innermost ones, which are the same in whatever holds them.

    Its methods raise `ValueTooLarge`.
    """

    contents: dict[str, bytes] = field(default_factory=dict)  # Of the values taken out, by digest.
    # Says which objects and lists of JSON are never taken whole.
    stays: Callable[[Any], bool] = holds_messages

    def in_packed(self, data: bytes) -> bytes:
        return pack(self._split(unpack(data), exact=True)) if len(data) >= LARGE_BYTES else data

    def in_json(self, value: Any, *, keep_shape: bool = False) -> Any:
        """With `keep_shape`, an object stays an object."""
        return self._split(value, exact=False, keep=keep_shape and type(value) is dict)

    def _split(self, value: Any, *, exact: bool, keep: bool = False) -> Any:
        if type(value) is Extension:
            return Extension(value.code, self.in_packed(value.data))
        if type(value) in (str, bytes):
            # A text that only looks like a preview gets a real one, so that it is never taken for another value.
            is_large = len(value) >= LARGE_BYTES or (not exact and read_preview(value))
            return self._take(value, pack(value), exact) if is_large else value
        if type(value) not in (dict, list):
            return value
        try:
            data = pack(value)
        except TypeError:
            return self._split_items(value, exact)
        if len(data) < LARGE_BYTES:
            return value if exact or _PREFIX_BYTES not in data else self._split_items(value, exact)
        if keep or (not exact and self.stays(value)):
            del data
            return self._split_items(value, exact, keep=keep)
        if len(value) <= _MAX_SEARCHED_ITEMS:
            del data  # Its items are about to be packed as well.
            inner = Splitter(stays=self.stays)
            if len(pack(smaller := inner._split_items(value, exact))) < LARGE_BYTES:
                self.contents |= inner.contents
                return smaller
            data = pack(value)
        return self._take(value, data, exact)

    def _split_items(self, value: Any, exact: bool, *, keep: bool = False) -> Any:
        if type(value) is list:
            return [self._split(item, exact=exact, keep=keep and type(item) is dict) for item in value]
        return {
            key: self._split(item, exact=exact, keep=not exact and key in _KEPT_KEYS)
            for key, item in value.items()
        }

    def _take(self, value: Any, content: bytes, exact: bool) -> Any:
        if len(content) > MAX_VALUE_BYTES:
            raise ValueTooLarge
        shown = packed.masked(content) if exact else content
        reference = self._refer(shown)
        preview = f"{start_of(value if shown is content else unpack(shown))}{_SEPARATOR}{reference}"
        if not exact:
            return preview
        return Extension(CODE, pack([reference if shown is content else self._refer(content), preview]))

    def _refer(self, content: bytes) -> str:
        self.contents[digest := digest_of(content)] = content
        return f"{PREFIX}{len(content)}:{digest}"


def start_of(value: Any) -> str:
    text = value[: PREVIEW_CHARACTERS + 1] if type(value) is str else ""
    for piece in () if type(value) is str else _PREVIEW_ENCODER.iterencode(value):
        if len(text := text + piece[: PREVIEW_CHARACTERS + 1]) > PREVIEW_CHARACTERS:
            break
    if len(text) <= PREVIEW_CHARACTERS:
        return text
    # Half of a key or a number would be recognized by neither masking nor redaction.
    text = text[:PREVIEW_CHARACTERS]
    cuts = (cut for cut in map(text.rstrip, _WORDS) if len(text) - len(cut) <= _MAX_WORD_CHARACTERS)
    return next(cuts, text)
