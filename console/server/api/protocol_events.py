"""A run's stream as the events of the thread-stream protocol (langchain-protocol)."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from console.models import ServerRun
from console.protocol.clients import INTERRUPT, Part
from console.protocol.values import as_list
from console.server.api.parts import Output, Parts, Token

# What a run records for it.
STREAM_MODES = [
    "values",
    "updates",
    "messages-tuple",
    "custom",
    "tasks",
    "tools",
]
_ROLES = {"AIMessageChunk": "ai", "chat": "ai"}


class ProtocolEvent(NamedTuple):
    method: str
    namespace: list[str]
    data: Any

    @property
    def channels(self) -> list[str]:
        named = self.method == "custom" and self.data.get("name")
        return [self.method.partition(".")[0], *([f"custom:{named}"] if named else [])]


class ProtocolEvents:
    def __init__(self, run: ServerRun) -> None:
        self._graph, self._parts = run.task.agent.name, Parts()
        self._subgraphs: dict[tuple[str, ...], str | None] = {}  # Each one's name, until it has ended.
        self._first_values: dict[tuple[str, ...], Output] = {}  # They come before the part that names it.
        self._tool_calls: dict[str, str] = {}  # By the id of the node that makes each.
        self._asked: set[str] = set()

    def start(self, run: ServerRun) -> Iterator[ProtocolEvent]:
        yield ProtocolEvent("lifecycle", [], {"event": "running", "graph_name": self._graph})

    def read(self, part: list[Any]) -> Iterator[ProtocolEvent]:
        return self._all(self._parts.read(*part))

    def end(self, run: ServerRun) -> Iterator[ProtocolEvent]:
        yield from self._all(self._parts.end(run))
        stopped = run.interrupts or run.status == ServerRun.Status.INTERRUPTED or "" in self._asked
        outcome = {"event": "failed" if run.error else "interrupted" if stopped else "completed"}
        outcome |= {"error": run.error["message"]} if run.error else {}
        yield from self._end_subgraphs((), outcome)
        yield ProtocolEvent("lifecycle", [], {"graph_name": self._graph, **outcome})

    def _all(self, items: Iterator[Output | Token]) -> Iterator[ProtocolEvent]:
        for item in items:
            path = tuple(item.reply.namespace if isinstance(item, Token) else item.namespace)
            task = item.data if isinstance(item, Output) and item.mode == "tasks" else {}
            is_new = path and path not in self._subgraphs and path not in self._first_values
            if is_new and isinstance(item, Output) and item.mode == "values":
                self._first_values[path] = item
                continue
            match task.get("input"):
                case {"tool_call": {"id": str(call_id)}} | [{"id": str(call_id)}, *_]:
                    self._tool_calls[task["id"]] = call_id
            yield from self._start_subgraphs(path, (task.get("metadata") or {}).get("lc_agent_name"))
            if not isinstance(item, Token):
                yield from self._of_output(item)
            elif item.reply.facts["in_messages"]:
                yield from self._of_token(item)

    def _start_subgraphs(self, namespace: tuple[str, ...], agent: str | None) -> Iterator[ProtocolEvent]:
        """`agent` is the innermost one's name, if it is a sub-agent."""
        for path in (namespace[: depth + 1] for depth in range(len(namespace))):
            if path in self._subgraphs:
                continue
            node, _, id = path[-1].partition(":")
            self._subgraphs[path] = name = agent if agent and path == namespace else node
            data: dict[str, Any] = {
                "event": "started",
                "namespace": path,
                "graph_name": name,
                "trigger_call_id": id,
            }
            if name == agent and id in self._tool_calls:
                data["cause"] = {"type": "toolCall", "tool_call_id": self._tool_calls[id]}
            yield ProtocolEvent("lifecycle", [*path], data)
            if values := self._first_values.pop(path, None):
                yield from self._of_output(values)

    def _end_subgraphs(self, under: tuple[str, ...], outcome: dict[str, str]) -> Iterator[ProtocolEvent]:
        for path, name in reversed(self._subgraphs.items()):
            if path[: len(under)] == under and name:
                self._subgraphs[path] = None
                yield ProtocolEvent("lifecycle", [*path], {"graph_name": name, **outcome})

    def _of_output(self, part: Output) -> Iterator[ProtocolEvent]:
        namespace, data = part.namespace, part.data
        if part.mode in ("values", "updates") and isinstance(data, dict) and INTERRUPT in data:
            yield from self._of_interrupts(namespace, data[INTERRUPT])
        elif part.mode == "updates":
            for node in data.keys() - {"__metadata__"}:
                yield ProtocolEvent("updates", namespace, {"node": node, "values": data[node]})
        elif part.mode in ("custom", Part.NOTICE):
            name = "agentops" if part.mode == Part.NOTICE else isinstance(data, dict) and data.get("name")
            is_named = isinstance(name, str) and (part.mode == Part.NOTICE or "payload" in data)
            wrapped = {"name": name, "payload": data.get("payload", data)} if is_named else {"payload": data}
            yield ProtocolEvent("custom", namespace, wrapped)
        elif part.mode == "messages":
            yield from _whole_message(namespace, data[0])
        elif part.mode in ("values", "tools", "tasks"):
            if part.mode == "tasks" and "result" in data and not data["interrupts"]:
                outcome = {"event": "failed" if data["error"] else "completed"}
                yield from self._end_subgraphs((*namespace, f"{data['name']}:{data['id']}"), outcome)
            yield ProtocolEvent(part.mode, namespace, data)

    def _of_interrupts(self, namespace: list[str], interrupts: list[Any]) -> Iterator[ProtocolEvent]:
        if not interrupts:
            self._asked.add("")  # A breakpoint.
        for interrupt in interrupts:
            if interrupt["id"] not in self._asked:
                self._asked.add(interrupt["id"])
                # The protocol calls it the payload, and the Python SDK reads `value`.
                data = {
                    "interrupt_id": interrupt["id"],
                    **dict.fromkeys(("payload", "value"), interrupt["value"]),
                }
                yield ProtocolEvent("input.requested", namespace, data)

    def _of_token(self, token: Token) -> Iterator[ProtocolEvent]:
        reply = token.reply
        if token.kind == "withdrawn":
            yield from self._withdrawal(token)
            return
        events = []
        if not reply.scratch:
            reply.scratch["blocks"] = {}
            events.append({"event": "message-start", "role": "ai", "id": reply.id})
        blocks = reply.scratch["blocks"]
        events += _deltas(blocks, token.data) if token.kind == "chunk" else _finish(blocks, token.data)
        # A client tells the replies of parallel nodes apart by their nodes.
        node = reply.facts["metadata"].get("langgraph_checkpoint_ns", "").rpartition("|")[2]
        yield from (ProtocolEvent("messages", reply.namespace, event | {"node": node}) for event in events)

    def _withdrawal(self, token: Token) -> Iterator[ProtocolEvent]:
        """The protocol has no removal. A client drops a message that was in the values, and then is not."""
        reply = token.reply
        if reply.is_open and reply.scratch:
            node = reply.facts["metadata"].get("langgraph_checkpoint_ns", "").rpartition("|")[2]
            error = {
                "event": "error",
                "message": "This reply was withdrawn.",
                "code": "withdrawn",
                "node": node,
            }
            yield ProtocolEvent("messages", reply.namespace, error)
        match self._parts.last_values(reply.namespace):
            case {"messages": list(messages)} as values:
                kept = [
                    message
                    for message in messages
                    if not (isinstance(message, dict) and message.get("id") == reply.id)
                ]
                blank = {"type": "ai", "id": reply.id, "content": ""}
                yield ProtocolEvent("values", reply.namespace, values | {"messages": [*kept, blank]})
                yield ProtocolEvent("values", reply.namespace, values | {"messages": kept})


def _texts_of(message: dict[str, Any]) -> dict[str, str]:
    """Return its reasoning and its text, by the protocol's types of block."""
    content = message["content"]
    blocks = [each if isinstance(each, dict) else {"type": "text", "text": each} for each in as_list(content)]
    thoughts = [block.get("reasoning") or block.get("thinking") for block in blocks]
    thoughts.append(message.get("additional_kwargs", {}).get("reasoning_content"))
    texts = [block.get("text") for block in blocks if block.get("type") == "text"]
    return {
        kind: "".join(text for text in found if isinstance(text, str))
        for kind, found in (("reasoning", thoughts), ("text", texts))
    }


def _deltas(blocks: dict[Any, dict[str, Any]], chunk: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`blocks` has each one's content so far, in the order of their indexes."""

    def extend(
        key: Any, first: dict[str, Any], delta: dict[str, str], field: str
    ) -> Iterator[dict[str, Any]]:
        if key not in blocks:
            blocks[key] = dict(first)
            yield {"event": "content-block-start", "index": len(blocks) - 1, "content": first}
        if delta[field]:
            blocks[key][field] += delta[field]
            yield {"event": "content-block-delta", "index": [*blocks].index(key), "delta": delta}

    for kind, text in _texts_of(chunk).items():
        if text:
            yield from extend(kind, {"type": kind, kind: ""}, {"type": f"{kind}-delta", kind: text}, kind)
    for call in chunk.get("tool_call_chunks", ()):
        first = {"type": "tool_call_chunk", "id": call["id"], "name": call["name"], "args": ""}
        key = call["id"] if call["index"] is None else call["index"]
        yield from extend((key,), first, {"type": "tool-call-delta", "args": call["args"] or ""}, "args")


def _finish(blocks: dict[Any, dict[str, Any]], message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    calls = {call["id"]: call for call in message.get("tool_calls", ())}
    for index, block in enumerate(blocks.values()):
        whole = calls.get(block["id"], block) if block["type"] == "tool_call_chunk" else block
        yield {"event": "content-block-finish", "index": index, "content": whole}
    facts = message.get("response_metadata") or {}
    extras = {
        "usage": message.get("usage_metadata"),
        "finish_reason": facts.get("finish_reason"),
        "metadata": facts,
    }
    yield {"event": "message-finish"} | {key: value for key, value in extras.items() if value}


def _whole_message(namespace: list[str], message: dict[str, Any]) -> Iterator[ProtocolEvent]:
    if message["type"] == "remove":
        return
    start = {
        "event": "message-start",
        "role": _ROLES.get(message["type"], message["type"]),
        "id": message["id"],
    }
    if call_id := message.get("tool_call_id"):
        namespace, start["tool_call_id"] = [*namespace, f"tools:{call_id}"], call_id
    calls = [
        call | {"index": None, "args": json.dumps(call["args"])} for call in message.get("tool_calls", ())
    ]
    blocks: dict[Any, dict[str, Any]] = {}
    events = [start, *_deltas(blocks, message | {"tool_call_chunks": calls}), *_finish(blocks, message)]
    yield from (ProtocolEvent("messages", namespace, event) for event in events)
