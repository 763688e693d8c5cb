"""A run's stream as the events of `runs.stream`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_core.messages import AIMessageChunk, message_chunk_to_message

from console.models import ServerRun
from console.protocol.clients import Part
from console.protocol.values import to_masked_json
from console.server.api.parts import Output, Parts, Reply, Token


class Event(NamedTuple):
    mode: str  # The stream mode that a client chooses it by. Empty if every client gets it.
    name: str
    data: Any


class RunEvents:
    def __init__(self, run: ServerRun) -> None:
        self._modes, self._parts = run.options["stream_mode"], Parts()
        self._model_starts: dict[str, dict[str, Any]] = {}  # By LangChain's id for the call.

    def start(self, run: ServerRun) -> Iterator[Event]:
        yield Event("", "metadata", {"run_id": str(run.pk), "thread_id": str(run.thread_id), "attempt": 1})

    def read(self, part: list[Any]) -> Iterator[Event]:
        return self._all(self._parts.read(*part))

    def end(self, run: ServerRun) -> Iterator[Event]:
        yield from self._all(self._parts.end(run))
        if run.error:
            yield Event("", "error", run.error)

    def _all(self, items: Iterator[Output | Token]) -> Iterator[Event]:
        for item in items:
            events = self._of_token(item) if isinstance(item, Token) else self._of_output(item)
            yield from (event for event in events if event.mode in ("", *self._modes))

    def _of_output(self, part: Output) -> Iterator[Event]:
        if part.mode == Part.NOTICE:
            yield Event("", "custom", part.data)
        elif part.mode == "messages":
            message, metadata = part.data
            yield Event("messages-tuple", _name("messages", part.namespace), part.data)
            yield Event(
                "messages",
                _name("messages/metadata", part.namespace),
                {message["id"]: {"metadata": metadata}},
            )
            yield Event("messages", _name("messages/complete", part.namespace), [message])
        elif part.mode in ("values", "updates") and self._parts.private_keys and not part.namespace:
            yield Event(part.mode, part.mode, _without(self._parts.private_keys, part))
        elif part.mode == "tools":
            yield Event("tools", _name("tools", part.namespace), _tool_event(part.data))
        else:
            if part.mode == "events" and part.data["event"] == "on_chat_model_start":
                self._model_starts[part.data["run_id"]] = {
                    key: part.data[key] for key in ("name", "parent_ids")
                }
            yield Event(part.mode, _name(part.mode, part.namespace), part.data)

    def _of_token(self, token: Token) -> Iterator[Event]:
        reply, facts = token.reply, token.reply.facts
        if token.kind == "chunk":
            call = {key: facts[key] for key in ("run_id", "tags", "metadata")}
            call |= self._model_starts.get(facts["run_id"], {"name": "", "parent_ids": []})
            yield Event(
                "events", "events", {"event": "on_chat_model_stream", "data": {"chunk": token.data}, **call}
            )
        elif token.kind == "withdrawn" and "events" in self._modes:
            yield Event(
                "", "custom", {"type": "agentops.withdrawn", "id": reply.id, "run_id": facts["run_id"]}
            )
        if facts["in_messages"]:
            yield from self._of_message_token(token)

    def _of_message_token(self, token: Token) -> Iterator[Event]:
        reply, namespace, metadata = token.reply, token.reply.namespace, token.reply.facts["metadata"]
        metadata = metadata | {
            "tags": [tag for tag in reply.facts["tags"] if not tag.startswith("seq:step:")]
        }
        if token.kind == "withdrawn":
            removal = {"type": "remove", "id": reply.id, "content": ""}  # The SDKs take it off the screen.
            yield Event("messages-tuple", _name("messages", namespace), [removal, metadata])
            yield Event("messages", _name("messages/complete", namespace), [removal])
        elif token.kind == "chunk":
            yield Event("messages-tuple", _name("messages", namespace), [token.data, metadata])
            if "messages" in self._modes:
                if not reply.scratch:
                    yield Event(
                        "messages", _name("messages/metadata", namespace), {reply.id: {"metadata": metadata}}
                    )
                yield Event("messages", _name("messages/partial", namespace), [_so_far(reply, token.data)])


def _name(event: str, namespace: list[str]) -> str:
    return "|".join([event, *namespace])


def _without(keys: list[str], part: Output) -> Any:
    def public(written: Any) -> Any:
        if isinstance(written, dict):
            return {key: value for key, value in written.items() if key not in keys}
        return [*filter(None, map(public, written))] if isinstance(written, list) else written

    if part.mode == "values":
        return public(part.data)
    return {node: each if node.startswith("__") else public(each) or None for node, each in part.data.items()}


def _so_far(reply: Reply, data: dict[str, Any]) -> Any:
    chunk = AIMessageChunk(**data)
    reply.scratch["sum"] = reply.scratch["sum"] + chunk if reply.scratch else chunk
    return to_masked_json(message_chunk_to_message(reply.scratch["sum"]))


def _tool_event(data: dict[str, Any]) -> dict[str, Any]:
    """The JavaScript SDK, which alone reads this mode, has its own names."""
    names = {"started": "start", "output-delta": "event", "finished": "end", "error": "error"}
    keys = {"tool_call_id": "toolCallId", "tool_name": "name", "delta": "data", "message": "error"}
    event = f"on_tool_{names.get(data['event'].removeprefix('tool-'), 'event')}"
    return {keys.get(key, key): value for key, value in data.items()} | {"event": event}
