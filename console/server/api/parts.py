"""Makes one clean stream of a run's stored parts, however often its graph has paused, crashed or retried."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from console.models import ServerRun
from console.policy.lifecycle import Reason
from console.protocol.clients import INTERRUPT, Part
from console.protocol.values import digest


@dataclass
class Reply:
    """A message that a model streams."""

    id: str
    namespace: list[str]
    facts: dict[str, Any]  # As `Part.REPLY` has them.
    is_open: bool = True
    whole: "Output | None" = None
    scratch: dict[str, Any] = field(default_factory=dict)  # For the format that it is written in.


@dataclass(frozen=True)
class Output:
    """A part in one of LangGraph's modes, or the console's notice."""

    mode: str
    namespace: list[str]
    data: Any


@dataclass(frozen=True)
class Token:
    """`data` is a chunk, or for `finished` the whole message."""

    kind: Literal["chunk", "finished", "withdrawn"]
    reply: Reply
    data: Any = None


class Parts:
    def __init__(self) -> None:
        self._replies: dict[str, Reply] = {}
        self._messages: set[str] = set()  # The ids of those that were sent whole.
        self._discarded: dict[str, Output | None] = {}  # By id, the whole message once it has come.
        self._seen: set[str] = set()
        self._values: dict[tuple[str, ...], Any] = {}  # The last, by namespace.
        self._interrupts: list[Output] = []
        self._restarted = False
        self.private_keys: list[str] = []

    def read(self, kind: str, namespace: list[str], data: Any) -> Iterator[Output | Token]:
        if kind == Part.RESTART:
            self._restarted = True
            yield from self._withdraw_open()
        elif kind == Part.PRIVATE_KEYS:
            self.private_keys = data
        elif kind == Part.REPLY:
            self._replies[data["id"]] = Reply(data["id"], namespace, data)
        elif kind == Part.CHUNK:
            if reply := self._replies.get(data["id"]):
                yield Token("chunk", reply, data)
        elif kind == Part.WITHDRAWN:
            yield from self._withdraw(data)
        elif kind == Part.DISCARDED:
            self._discarded[data] = self._replies[data].whole if data in self._replies else None
            yield from self._withdraw(data)
        elif kind == Part.KEPT:
            for id in data:
                if whole := self._discarded.pop(id, None):
                    yield from self._message(whole)
        elif kind == "messages":
            yield from self._message(Output(kind, namespace, data))
        elif kind in ("values", "updates") and isinstance(data, dict) and INTERRUPT in data:
            # A client that sees one will answer it, which it can only once the run has ended.
            self._interrupts.append(Output(kind, namespace, data))
        elif not self._is_repeat(kind, namespace, data):
            self._note_model_end(kind, data)
            yield Output(kind, namespace, data)

    def end(self, run: ServerRun) -> Iterator[Output | Token]:
        yield from self._withdraw_open()
        if run.error and run.task.stop_reason == Reason.CONTENT_FILTER and self._replies:
            yield from self._withdraw([*self._replies][-1])
        if run.status != ServerRun.Status.SUCCESS:
            return
        open_ids, sent = [each["id"] for each in run.interrupts], set()
        for part in self._interrupts:
            asked = part.data[INTERRUPT]
            name = digest(part.mode, part.namespace, asked)
            if name not in sent and all(each["id"] in open_ids for each in asked):
                sent.add(name)
                yield part
        raised = {each["id"] for part in self._interrupts for each in part.data[INTERRUPT]}
        # An earlier run has asked these, and this one has answered only others.
        if left := [each for each in run.interrupts if each["id"] not in raised]:
            yield Output("updates", [], {INTERRUPT: left})
            yield Output(
                "values", [], (run.values if isinstance(run.values, dict) else {}) | {INTERRUPT: left}
            )

    def last_values(self, namespace: list[str]) -> Any:
        return self._values.get(tuple(namespace))

    def _message(self, part: Output) -> Iterator[Output | Token]:
        id = part.data[0].get("id")
        if id in self._discarded:  # LangGraph queues the whole message, so it may come late.
            self._discarded[id] = part
        elif (reply := self._replies.get(id)) and reply.is_open:
            reply.is_open, reply.whole = False, part
            yield Token("finished", reply, part.data[0])
        elif not reply and id not in self._messages:
            self._messages.add(id)
            yield part

    def _note_model_end(self, kind: str, data: Any) -> None:
        """In the mode `events` alone, no whole message follows the chunks."""
        if kind == "events" and data["event"] == "on_chat_model_end":
            for reply in self._replies.values():
                if reply.facts["run_id"] == data["run_id"] and not reply.facts["in_messages"]:
                    reply.is_open = False

    def _withdraw(self, id: str) -> Iterator[Token]:
        if reply := self._replies.pop(id, None):
            yield Token("withdrawn", reply)

    def _withdraw_open(self) -> Iterator[Token]:
        for reply in [each for each in self._replies.values() if each.is_open]:
            yield from self._withdraw(reply.id)

    def _is_repeat(self, kind: str, namespace: list[str], data: Any) -> bool:
        """After a restart LangGraph reports its state again, and the nodes of the step that it was in."""
        if kind == "values":
            before, self._values[tuple(namespace)] = self._values.get(tuple(namespace), ...), data
            return self._restarted and before == data
        if not (name := _name_of(kind, data)):
            return False
        was_seen = (name := digest(kind, namespace, name)) in self._seen
        self._seen.add(name)
        return self._restarted and was_seen and (kind != "updates" or "__metadata__" in data)


def _name_of(kind: str, data: Any) -> Any:
    match kind, data:
        case "debug", {"type": "checkpoint", "payload": payload}:
            return _name_of("checkpoints", payload)
        case "debug", {"payload": payload}:
            return _name_of("tasks", payload)
        case "checkpoints", {"config": config}:
            return config
        case "tasks", {"id": id}:
            return id, "result" in data, data.get("error")
        case "updates", dict():
            return sorted(data.keys() - {"__metadata__"})
    return None
