"""Sends a run's large values to the worker once, and gives them back to its graph whole."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from ..protocol import large_values, messages
from ..protocol.large_values import Splitter
from ..protocol.leaves import map_leaves
from ..protocol.messages import Message
from ..protocol.packed import pack
from ..protocol.records import Blob, RecordedOutcome
from .storage.serializer import Serializer

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_PIECE_BYTES = 1 << 20  # The messages of other runs pass between two pieces.
_OF_THE_STATE = (messages.PutCheckpoint, messages.PutWrites, messages.StreamPart)


class Reader(Protocol):
    serializer: Serializer

    async def request(self, message: Any) -> Any: ...


class LargeValues:
    """Any thread may use it."""

    def __init__(
        self, thread: str, send: Callable[[Message], None], sending: AbstractContextManager[Any]
    ) -> None:
        """While `sending` is held the run cannot be parked, which would give the pieces to two sessions."""
        self._thread, self._send, self._sending = thread, send, sending
        self._state_only: dict[str, bool] = {}  # By digest, for those that the worker has.

    def with_references(self, message: M) -> M:
        """Raises `ValueTooLarge`, and then sends nothing."""
        splitter = Splitter()
        smaller = _split(message, splitter, self._thread)
        for digest, content in splitter.contents.items():
            self._store(digest, content, state_only=isinstance(message, _OF_THE_STATE))
        return smaller if splitter.contents else message

    def _store(self, digest: str, content: bytes, *, state_only: bool) -> None:
        with self._sending:
            if (before := self._state_only.get(digest)) is None:
                for start in range(0, len(content), _PIECE_BYTES):
                    self._send(messages.ValuePiece(content[start : start + _PIECE_BYTES]))
            if before is None or before > state_only:
                self._send(messages.KeepValue(digest, state_only))
                self._state_only[digest] = state_only


def _split(message: Any, splitter: Splitter, thread: str) -> Any:
    def blob(stored: Blob) -> Blob:
        if stored.type == "bytes" and len(stored.data) >= large_values.LARGE_BYTES:
            stored = Blob("msgpack", pack(stored.data))
        return Blob(stored.type, splitter.in_packed(stored.data)) if stored.type == "msgpack" else stored

    def shaped(value: Any) -> Any:
        return splitter.in_json(value, keep_shape=True)

    changes: dict[str, Any]
    match message:
        # Other threads' checkpoints outlive this one, and with it its values.
        case messages.PutCheckpoint(parent=address, data=data) if address.thread_id == thread:
            blobs = {name: blob(each) for name, each in data.blobs.items()}
            changes = {"data": replace(data, blobs=blobs)}
        case messages.PutWrites(address=address) if address.thread_id == thread:
            changes = {"writes": [(channel, blob(each)) for channel, each in message.writes]}
        case messages.BeginAction(draft=draft):
            changes = {"draft": replace(draft, args=shaped(draft.args))}
        case messages.FinishAction():
            splitter.stays = lambda value: False
            changes = {"result": splitter.in_packed(message.result), "shown": splitter.in_json(message.shown)}
        case messages.BeginModelCall():
            changes = {"prompt": splitter.in_json(message.prompt)}
        case messages.FinishModelCall():
            changes = {"result": splitter.in_packed(message.result), "reply": shaped(message.reply)}
        case messages.FindCounterparts():
            changes = {"content": shaped(message.content)}
        case messages.StreamPart():
            changes = {"data": shaped(message.data)}
        case messages.Interrupted():
            splitter.stays = large_values.holds_requests
            changes = {"value": shaped(message.value)}
        case messages.AtBreakpoint(state=state):
            changes = {"value": shaped(message.value)}
            changes["state"] = state and replace(state, values=shaped(state.values))
        case messages.FailAction() | messages.NodeEnded(how="failed"):
            return map_leaves(message, splitter.in_json)
        case messages.Finished():
            texts = map_leaves(replace(message, output=None, state=None), splitter.in_json)
            return replace(texts, output=shaped(message.output), state=shaped(message.state))
        case _:
            return message
    return replace(message, **changes) if splitter.contents else message


async def with_contents(value: T, reader: Reader) -> T:
    """Expand the references in what the worker has sent. Call it on the gate loop."""
    if isinstance(value, messages.StoreResults | messages.ValueContent) or not large_values.values_in(value):
        return value
    contents: dict[str, bytes] = {}
    wanted: set[str] = set()

    def note_exact(extension: bytes) -> bytes:
        wanted.add(large_values.exact_digest(extension))
        return pack(None)

    def exact_content(extension: bytes) -> bytes:
        if not (content := contents[large_values.exact_digest(extension)]):
            raise LookupError("A large value of this thread has been deleted.")
        return content

    _expand(value, note_exact, wanted.add)
    for digest in wanted:
        contents[digest] = (await reader.request(messages.GetValue(digest))).content
    content_of = large_values.limiting_repeats(contents.__getitem__)

    def whole(digest: str) -> Any:
        return reader.serializer.loads_typed(("msgpack", content_of(digest) or pack(None)))

    return _expand(value, exact_content, whole)


def _expand(value: T, exact_content: Callable[[bytes], bytes], whole: Callable[[str], Any]) -> T:
    def expand(leaf: str | Blob | RecordedOutcome) -> Any:
        if isinstance(leaf, str):
            return large_values.expand_json(leaf, whole)
        if isinstance(leaf, Blob):
            is_packed = leaf.type == "msgpack"
            return (
                Blob(leaf.type, large_values.expand_packed(leaf.data, exact_content)) if is_packed else leaf
            )
        result = leaf.result and large_values.expand_packed(leaf.result, exact_content)
        return replace(large_values.expand_json(leaf, whole), result=result)

    return map_leaves(value, expand, (Blob, RecordedOutcome))
