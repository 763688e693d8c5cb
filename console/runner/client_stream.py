"""What a client of the server API sees of a run: the graph's stream, and its models' tokens."""

import threading
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_HIDDEN, TAG_NOSTREAM
from langgraph.pregel import Pregel
from langgraph.types import StreamMode

from ..protocol.clients import INTERRUPT, ClientRun, Part
from ..protocol.messages import StreamPart
from ..protocol.secrets import MASK, mask_partial
from ..protocol.values import to_masked_json
from .snapshots import address_in

if TYPE_CHECKING:
    from .run import Run

_MAX_SECRET_LENGTH = 8000  # How much of a reply's end is searched for a secret at each token.


def namespace_of(node_namespace: str) -> list[str]:
    """Return the namespace of a node's graph."""
    return node_namespace.split("|")[:-1]


class ClientStream:
    """Any thread may write to it."""

    def __init__(self, run: "Run", client: ClientRun) -> None:
        self._run, self.client = run, client
        modes = {"messages" if mode == "messages-tuple" else mode for mode in client.stream_modes}
        self._modes = modes & {*get_args(StreamMode), "events"}
        self._replies: list[StreamedReply] = []
        self._may_have_discarded = not run.start.first_run
        self._kept: set[str] = set()

    def write(self, kind: str, namespace: Sequence[str], data: Any, *, urgent: bool = False) -> None:
        self._run.notify(StreamPart(kind, [*namespace], to_masked_json(data), urgent), at_once=urgent)

    def write_mode(self, mode: str, namespace: Sequence[str], data: Any) -> None:
        if mode in self._modes and (self.client.subgraphs or not namespace):
            self.write(mode, namespace, data)

    async def follow(
        self, graph: Pregel, input: Any, config: RunnableConfig, **options: Any
    ) -> AsyncIterator[tuple[str, Any]]:
        """Run the graph, and yield the top level's parts."""
        if not self._run.start.first_run:
            self.write(Part.RESTART, (), None)
        if not isinstance(output := graph.output_channels, str) and (
            private := {*graph.stream_channels_list} - {*output}
        ):
            self.write(Part.PRIVATE_KEYS, (), sorted(private))
        client = self.client
        options |= {
            # Nodes write `custom` parts themselves.
            "stream_mode": sorted(self._modes - {"custom", "events"} | {"values", "updates"}),
            "subgraphs": client.subgraphs,
            "interrupt_before": client.interrupt_before or None,
            "interrupt_after": client.interrupt_after or None,
        }
        parts = self._events if "events" in self._modes else type(graph).astream
        async for part in parts(graph, input, config, **options):
            namespace, (mode, data) = part[0] if client.subgraphs else (), part[-2:]
            # An empty interrupt may be a gate's pause. The worker knows whether it is a breakpoint.
            if not (mode == "updates" and isinstance(data, dict) and data.get(INTERRUPT) == ()):
                self.write_mode(mode, namespace, _without_configs(mode, data))
            if not namespace:
                if mode == "values":
                    self._write_kept(data)
                yield mode, data

    def _write_kept(self, state: Any) -> None:
        """A fallback may rescue a failed attempt's reply, and a later attempt may get it from the ledger."""
        if not (self._may_have_discarded and "messages" in self._modes):
            return
        if ids := [id for id in _reply_ids(state) if id not in self._kept]:
            self._kept.update(ids)
            self.write(Part.KEPT, (), ids)

    async def _events(self, graph: Pregel, *args: Any, **options: Any) -> AsyncIterator[Any]:
        async for event in graph.astream_events(*args, version="v2", **options):
            if event["event"] == "on_chain_stream" and not event["parent_ids"]:
                yield event["data"]["chunk"]
            elif TAG_HIDDEN not in event.get("tags", ()):
                self.write("events", (), event)

    def open_reply(self, call_key: str, caller: Any) -> "StreamedReply | None":
        """`caller` is LangChain's run manager for the call. Return None if the client wants no tokens of it."""
        namespace = namespace_of(caller.metadata.get("langgraph_checkpoint_ns", ""))
        in_messages = (
            "messages" in self._modes
            and TAG_NOSTREAM not in caller.tags
            and (self.client.subgraphs or not namespace)
        )
        if not (in_messages or "events" in self._modes):
            return None
        reply = StreamedReply(self, call_key, caller, namespace, in_messages)
        self._replies.append(reply)
        return reply

    def settle(self, caller: Any, given: Iterable[BaseMessage]) -> None:
        """The graph gets these messages from the call. Whatever else the call has streamed is withdrawn."""
        by_id = {message.id: message for message in given}
        for reply in [each for each in self._replies.copy() if each.caller is caller]:
            if not (reply.id in by_id and reply.finish_as(by_id[reply.id])):
                reply.withdraw()

    def withdraw_calls(self, keys: Collection[str]) -> None:
        """The code around these calls has failed, and will make them anew."""
        for reply in [each for each in self._replies.copy() if each.call_key in keys]:
            self._may_have_discarded = True
            reply.withdraw(Part.DISCARDED)


@dataclass(eq=False)
class StreamedReply:
    """One attempt of a model call."""

    stream: ClientStream
    call_key: str
    caller: Any
    namespace: list[str]
    in_messages: bool
    id: str | None = None  # Set by the first chunk.
    _chunks: list[AIMessageChunk] = field(default_factory=list)
    _sent: int = 0
    _tail: str = ""
    _has_text: bool = False
    _has_secret: bool = False
    _closed: bool = False
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def add(self, chunk: AIMessageChunk) -> None:
        """A chunk is held back while it could be the start of a secret."""
        with self._lock:
            if self._closed or self._has_secret or not (self.id or chunk.id):
                return
            if self.id is None:
                self._open(chunk.id)
            self._chunks.append(chunk)
            self._tail = (self._tail + _text_in(chunk))[-_MAX_SECRET_LENGTH:]
            if (safe := mask_partial(self._tail)) == self._tail:
                self._send()
            self._has_secret = safe.count(MASK) > self._tail.count(MASK)

    def finish_as(self, message: Any) -> bool:
        """Send the rest, unless the graph gets another message than the chunks add up to."""
        with self._lock:
            if self._closed or self._has_secret:
                return False
            whole = add_ai_message_chunks(*self._chunks)
            if (whole.text, _calls_of(whole)) != (message.text, _calls_of(message)):
                return False
            self._send()
            self._chunks, self._tail, self.caller = [], "", None
            return True

    def withdraw(self, kind: Part = Part.WITHDRAWN) -> None:
        with self._lock:
            if self.id and not self._closed:
                self.stream.write(kind, self.namespace, self.id)
            self._closed, self._chunks, self._tail, self.caller = True, [], "", None

    def _open(self, id: str | None) -> None:
        self.id, caller = id, self.caller
        facts = {"run_id": caller.run_id, "tags": caller.tags, "metadata": caller.metadata}
        self.stream.write(Part.REPLY, self.namespace, {"id": id, "in_messages": self.in_messages, **facts})

    def _send(self) -> None:
        for chunk in self._chunks[self._sent :]:
            is_first = not self._has_text and bool(chunk.text)
            self._has_text |= is_first
            self.stream.write(Part.CHUNK, self.namespace, vars(chunk) | {"id": self.id}, urgent=is_first)
        self._sent = len(self._chunks)


def _reply_ids(value: Any) -> Iterator[str]:
    if isinstance(value, AIMessage) and value.id:
        yield value.id
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _reply_ids(each)


def _text_in(chunk: AIMessageChunk) -> str:
    blocks = [block for block in chunk.content if isinstance(block, dict)] if chunk.content else []
    thoughts = [block.get("thinking") or block.get("reasoning") for block in blocks]
    thoughts.append(chunk.additional_kwargs.get("reasoning_content"))
    texts = [*thoughts, chunk.text, *(call["args"] for call in chunk.tool_call_chunks)]
    return "".join(text for text in texts if isinstance(text, str))


def _calls_of(message: Any) -> list[Any]:
    return [(call["id"], call["name"], call["args"]) for call in message.tool_calls]


def _without_configs(mode: str, data: Any) -> Any:
    """A checkpoint's configs also hold the version's and the task's settings."""
    if mode == "debug" and data["type"] == "checkpoint":
        return data | {"payload": _without_configs("checkpoints", data["payload"])}
    if mode != "checkpoints":
        return data
    return data | {
        key: data[key] and {"configurable": address_in(data[key])} for key in ("config", "parent_config")
    }
