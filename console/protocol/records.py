"""The parts that messages are made of. `Any` always means JSON data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field

from .causes import Cause
from .values import as_text

Name = Annotated[str, Field(max_length=200)]
Digest = Annotated[str, Field(max_length=32)]
Key = Annotated[str, Field(max_length=64)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


# Graphs


class Via(StrEnum):
    """How a call is made."""

    TOOL = ""  # Also a model call, and a classed node.
    HTTP = "http"
    COMMAND = "command"
    MAIL = "mail"
    GRAPH = "graph"  # A run on another LangGraph server.
    PROVIDER = "provider"  # A tool that the model's provider runs.
    FUNCTION = "function"  # Bound to a model as a tool, and dispatched by the graph's own code.
    REPLY = "reply"  # The check of a model's request for a function, whose execution is a call of its own.
    WRITE = "write"  # The rest of a node, from its first SQL write or change to a file.


# What a node's own code does. It may poll, and may make a call on one run that it skips on the next.
DIRECT = (Via.HTTP, Via.COMMAND, Via.MAIL, Via.GRAPH)
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
MAX_TOUCHES = 50  # That are kept for each tool or node.
MCP_SERVER = "(an MCP server)"  # Ends the target of a touch.


class Source(StrEnum):
    """What has touched something."""

    TOOL = "tool"
    NODE = "node"
    OUTSIDE = "outside"  # Code that no gate governs.


@dataclass(frozen=True)
class TouchRecord:
    source: Source
    name: Name  # Of the tool or node. For code outside the gates it says where that runs.
    target: Name  # Such as "POST api.example.com", "run git" or "SQL write in db/shop".
    writes: bool


def late_source(node: str) -> str:
    """Return the `name` of a touch by a task's code that runs in no step."""
    return f"after the node {node} had returned" if node else "between the steps of a task"


@dataclass(frozen=True)
class ToolDefinition:
    """A tool's own description of itself."""

    description: str
    schema: dict[str, Any]
    remote: bool = False  # From an MCP server, which may change it at any time.
    initial_rule: Mapping[str, Any] = field(default_factory=dict)  # Initial rule of a built-in tool.
    personal: bool = False  # Its result depends on whose task calls it.
    via: Via = Via.TOOL
    state_only: bool = False  # A library's tool that touches only the graph's state, at least in this call.
    hints: dict[Literal["read_only", "destructive"], bool] = field(default_factory=dict)  # Its MCP server's.


@dataclass(frozen=True)
class GraphContents:
    """What discovery found in a graph."""

    input_schema: dict[str, Any] = field(default_factory=dict)
    tools: Mapping[Name, ToolDefinition] = field(default_factory=dict)
    nodes: list[Name] = field(default_factory=list)
    outline: dict[str, Any] = field(default_factory=dict)
    fingerprint: Digest = ""  # Differs if the graph's source files or its libraries' versions do.
    context_schema: dict[str, Any] = field(default_factory=dict)
    # What its project does or loads that has no gate.
    outside: list[TouchRecord] = field(default_factory=list)


# The ledger


class CallKind(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    NODE = "node"
    QUESTION = "question"


class CallStatus(StrEnum):
    """`Call.Status` explains each."""

    NEW = "new"
    ASKED = "asked"
    APPROVED = "approved"
    STARTED = "started"
    SUSPENDED = "suspended"
    IN_DOUBT = "in_doubt"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    ANSWERED = "answered"


@dataclass
class Draft:
    """A call as the runner names it."""

    kind: CallKind
    digest: Digest
    name: Name = ""
    args: dict[str, Any] | None = None
    tool_call_id: Name = ""
    key: Key = ""
    place: Digest = ""
    node: Name = ""
    superstep: Digest = ""
    member: Name = ""
    code: Digest = ""
    branch: Digest = ""
    session: Digest = ""
    via: Via = Via.TOOL
    state_keys: list[str] | None = None  # Those that a node may update.


@dataclass
class CallRecord:
    """What naming a call needs to know of a ledger row."""

    id: int
    key: str
    place: str
    kind: CallKind
    name: str
    status: CallStatus
    digest: str
    tool_call_id: str
    position: int | None
    code: str
    is_action: bool
    acted: bool  # An action was called from inside it.
    repeatable: bool
    tries: int
    begun: bool  # False for an action that a person found had not happened, and chose to run again.
    forbidden: bool
    unmatched: bool
    covered: bool
    via: Via

    @property
    def has_effect(self) -> bool:
        return self.is_action or self.acted


@dataclass(frozen=True)
class RecordedOutcome:
    result: bytes | None
    error_type: str
    message: str
    value: Any  # A person's answer, or a large result of another graph's.

    @property
    def text(self) -> str:
        """What a tool's caller gets if the call is refused or answered."""
        return self.message or ("" if self.value is None else as_text(self.value))


@dataclass(frozen=True)
class ChildRecord:
    """The number that a place gave to a subgraph or a `@task`."""

    place: Digest
    name: Digest
    digest: Digest
    number: Count


@dataclass(frozen=True)
class StepRecord:
    """A node that an earlier run started."""

    node: str
    place: str
    inside: str
    superstep: str


# Runs


class ProblemKind(StrEnum):
    """Why a runner finds that its task cannot go on. The worker decides what becomes of the task."""

    ERROR = "error"
    TIMEOUT = "timeout"
    PROVIDER_ERROR = "provider_error"
    STEP_LIMIT = "step_limit"  # The graph's own recursion limit.
    REJECTED = "rejected"
    AGENT_CHANGED = "agent_changed"
    REPLAY_DIVERGED = "replay_diverged"
    PAST_RECORDING = "past_recording"  # A replay has come to where its original stopped.


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    cause: Cause


@dataclass(frozen=True)
class ReplayPlan:
    steps: dict[str, str]  # The names of the original's steps by place, in order.
    signatures: dict[str, Cause]  # Its calls in words, by key.


@dataclass(frozen=True)
class StateEdit:
    """A fork's change to the state that it starts from."""

    update: dict[str, Any]
    as_node: str
    in_order: list[tuple[str, Any]]  # With those of the forks before it. Empty if there are none.


@dataclass(frozen=True)
class EditableState:
    """A graph's state at a breakpoint."""

    superstep: Digest  # The one that starts from it.
    values: dict[str, Any]
    keys: list[str]
    reducers: dict[str, str]  # Their names, by key.


@dataclass(frozen=True)
class LastMessage:
    type: str
    text: str
    name: str = ""
    is_error: bool = False
    cut_off: Literal["length", "content_filter"] | None = None


# Storage


@dataclass(frozen=True)
class Blob:
    """A value as the runner's serializer wrote it. The worker never rebuilds it."""

    type: Name
    data: bytes


@dataclass(frozen=True)
class Address:
    thread_id: str
    checkpoint_ns: str = ""
    checkpoint_id: str | None = None


@dataclass(frozen=True)
class CheckpointData:
    fields: dict[str, Any]  # All but `channel_values`.
    scalars: dict[str, bool | int | float | str | None]
    blobs: dict[str, Blob]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class SavedCheckpoint:
    address: Address
    parent_id: str | None
    data: CheckpointData
    writes: list[tuple[str, str, Blob]]  # LangGraph's task id, the channel, the value.


@dataclass(frozen=True)
class ChannelHistory:
    seed: list[Blob | bool | int | float | str | None]  # One value, or none.
    writes: list[tuple[str, str, Blob]]
