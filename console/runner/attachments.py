"""Gives a graph its attachments whole, and the worker only references to them."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ..protocol import messages
from ..protocol.attachments import PREFIX_BYTES, REFERENCE, references_in
from ..protocol.leaves import map_leaves
from ..protocol.packed import map_texts
from ..protocol.records import Blob

T = TypeVar("T")

_REFERENCE_CHARACTERS = 100  # Shorter contents are left where they are.


class Attachments:
    """Those that one run has met, in its input or its thread's checkpoints."""

    def __init__(self, thread: str, ask: Callable[[Any], Awaitable[Any]]) -> None:
        self._thread, self._ask = thread, ask
        self._contents: dict[str, str] = {}  # By reference. Replaced, never changed: any thread reads it.

    def with_references(self, message: T) -> T:
        if not self._contents or self._outlives_thread(message):
            return message
        # The longest first, in case one file begins with another.
        by_length = sorted(self._contents.items(), key=lambda pair: -len(pair[1]))
        known = [pair for pair in by_length if len(pair[1]) > _REFERENCE_CHARACTERS]
        beginnings = [content[:_REFERENCE_CHARACTERS].encode() for _, content in known]

        def shorten(text: str) -> str:
            for reference, content in known:
                text = text.replace(content, reference)
            return text

        return _map_texts(message, shorten, lambda data: any(each in data for each in beginnings))

    async def with_contents(self, value: T) -> T:
        """Call it on the gate loop. A reference to what the thread does not have is only text."""
        if isinstance(value, messages.StoreResults) or not (references := references_in(value)):
            return value
        for reference in references - self._contents.keys():
            if content := (await self._ask(messages.GetAttachment(reference))).base64_text:
                self._contents = self._contents | {reference: content}

        def expand(text: str) -> str:
            return REFERENCE.sub(lambda match: self._contents.get(match[0], match[0]), text)

        return _map_texts(value, expand, lambda data: PREFIX_BYTES in data)

    def _outlives_thread(self, message: Any) -> bool:
        """Other threads read these, and cannot resolve this one's references."""
        match message:
            case messages.PutCheckpoint(parent=address) | messages.PutWrites(address=address):
                return address.thread_id != self._thread
        return isinstance(message, messages.UseStore)


def _map_texts(value: Any, change: Callable[[str], str], may_change: Callable[[bytes], bool]) -> Any:
    """Also inside a checkpoint's values."""

    def change_leaf(leaf: str | Blob) -> str | Blob:
        if isinstance(leaf, str):
            return change(leaf)
        return Blob(leaf.type, map_texts(leaf.data, change, may_change)) if leaf.type == "msgpack" else leaf

    return map_leaves(value, change_leaf, (Blob,))
