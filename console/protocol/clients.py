"""The parts of messages that serve the clients of LangGraph's server API."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

INTERRUPT = "__interrupt__"  # The key of open questions in a stream part.

Nodes = Literal["*"] | list[str]


@dataclass(frozen=True)
class ClientRun:
    """What a client has asked of the task's present run."""

    assistant_id: str
    stream_modes: list[str] = field(default_factory=list)
    subgraphs: bool = False
    interrupt_before: Nodes = field(default_factory=list)
    interrupt_after: Nodes = field(default_factory=list)
    has_input: bool = True  # Without any, the graph goes on from its checkpoint.
    # The keys of `configurable` that name the checkpoint to start from. Empty for the newest.
    checkpoint: dict[str, str | dict[str, str]] = field(default_factory=dict)


class Part(StrEnum):
    """The kinds of stream part that are not among LangGraph's stream modes."""

    REPLY = "reply"  # A model begins to stream: the message's `id`, and its call's `metadata`, `run_id` and `tags`.
    CHUNK = "chunk"  # Of that message.
    WITHDRAWN = "withdrawn"  # The id of a message that the graph will not get as it was streamed.
    DISCARDED = "discarded"  # The id of a streamed message that the graph has got and thrown away.
    KEPT = "kept"  # The ids of replies in the state. One that seemed discarded may be among them.
    RESTART = "restart"  # The graph starts again from its last checkpoint.
    PRIVATE_KEYS = "private_keys"  # Those of the state that the output schema leaves out.
    NOTICE = "notice"  # From the console: what the task waits for.


class Topic(StrEnum):
    """What the web process can ask a runner outside any task."""

    AUTHENTICATE = "authenticate"
    AUTHORIZE = "authorize"
    DRAWING = "drawing"
    SCHEMAS = "schemas"
    SUBGRAPHS = "subgraphs"
    STATE = "state"
    HISTORY = "history"
    UPDATE = "update"  # The runner only works out the checkpoint. An action stores it.
    EMBED = "embed"
