"""Every message between a worker and a runner. `Any` always means JSON data.

A `Request` gets the reply that it names, or else `Stopped`, `OverBudget` or `Refused`. Messages arrive in the order
of sending.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Generic, Literal, TypeVar, dataclass_transform
from uuid import UUID

from pydantic import ConfigDict, Field

from .clients import ClientRun, Topic
from .phases import Phase
from .providers import Endpoint, Failure, Usage
from .records import (
    Address,
    Blob,
    CallRecord,
    CallStatus,
    ChannelHistory,
    CheckpointData,
    ChildRecord,
    Count,
    Digest,
    Draft,
    EditableState,
    GraphContents,
    Key,
    LastMessage,
    Name,
    Problem,
    RecordedOutcome,
    ReplayPlan,
    SavedCheckpoint,
    StateEdit,
    StepRecord,
    ToolDefinition,
    TouchRecord,
)
from .store import StorageSettings, StoreOp
from .task_context import TaskContext, TaskSettings

MESSAGES: list[type["Message"]] = []
R = TypeVar("R", bound="Message")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Message:
    """Each subclass is a frozen dataclass."""

    __pydantic_config__ = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        MESSAGES.append(dataclass(frozen=True, repr=False)(cls))


class Request(Message, Generic[R]):
    pass


class Stopped(Message):
    """The reply to a request that the run's phase does not allow."""


class OverBudget(Message):
    """The reply to a request that needs a larger budget. A person has been asked."""


class Refused(Message):
    """The reply to a request that cannot be served. The graph gets it as an error."""

    error: str


class Done(Message):
    pass


# The runner itself


class Load(Message):
    """The worker's first message to a project's runner."""

    folders: list[str]  # The project's own, then its local dependencies.
    graphs: dict[str, str]  # Paths by name, as `langgraph.json` has them.
    environment: dict[str, str]
    log_levels: dict[str, str]  # By logger.
    storage: StorageSettings = field(default_factory=StorageSettings)
    auth: str = ""  # The path of the project's `Auth`.


class Loaded(Message):
    pid: int  # Only to be shown.
    versions: dict[Name, Name]  # Of Python and the libraries.
    graphs: dict[Name, GraphContents | str]  # Text says why the graph did not load.


class Ping(Message):
    pass


class Pong(Message):
    blocked: bool  # The graphs' event loop has not turned since the ping before.
    blocked_by: UUID | None  # The task whose code holds it.
    overdue: bool  # Code still runs that has timed out, or whose run has ended.
    cpu_seconds: float


class Output(Message):
    """A line that a project's code printed or logged."""

    task: UUID | None
    text: str
    level: Literal[10, 20, 30, 40, 50] = 20
    logger: Name = ""
    exception: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


class CheckLateCall(Request[Done]):
    """Code that a node left running is about to act. It has no step to wait in, so it is allowed or `Refused`."""

    agent_id: int
    node: Name
    draft: Draft
    definition: ToolDefinition


# The course of a run


class RunState(Message):
    """Sent whenever it changes."""

    phase: Phase
    watched: bool  # False while the worker is busy and nobody follows this task.
    max_steps: int
    caches_replies: bool
    may_keep: bool  # A gate may keep the run alive while it waits for a person.


class StartRun(Message):
    about: TaskContext
    state: RunState
    graph: str  # Empty for a defined agent.
    definition: dict[str, Any]  # The defined agent's, or else the graph's configuration.
    input: Any
    first_of_thread: bool
    first_run: bool
    checkpoint: str  # The one that the task started from, or is to start from.
    state_edit: StateEdit | None
    nodes: list[str]  # The graph's nodes when the task first ran.
    counters: dict[str, Any]
    max_branches: int
    classed_nodes: list[str]
    after_answer: list[str]  # Top-level nodes that run only once the answer is complete.
    whole_checkpoints: bool  # The saver wants every channel's value, not only those that changed.
    agent: str
    identity: str  # Of whom it runs for: the end user's id, or else the requester's name.
    settings: TaskSettings
    shares_store: bool = False  # Its agent writes to the store's shared area.
    classed_functions: list[str] = field(default_factory=list)
    calls: list[CallRecord] = field(default_factory=list)  # For a replay, its original's.
    answers: list[tuple[str, int, Any]] = field(default_factory=list)  # Place, position, value.
    edits: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # To the state, before a superstep.
    written: list[tuple[str, str]] = field(default_factory=list)  # The place and digest of each custom event.
    children: list[ChildRecord] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    replay: ReplayPlan | None = None
    client: ClientRun | None = None
    # A client's `update` and `goto`, until they are stored.
    command: dict[str, Any] = field(default_factory=dict)


class Halt(Message):
    """The runner has moved its copy of the phase."""

    phase: Literal[Phase.HALTED, Phase.ABORTED]
    problem: Problem | None = None


class Finished(Message):
    """The runner's last message about a run. After `waiting` it is parked, and may be resumed."""

    result: Literal["succeeded", "paused", "waiting", "stopped"] | Problem
    output: Any = None  # The newest, so that a task that stops keeps its partial result.
    last_message: LastMessage | None = None  # Of the output.
    last_reply: LastMessage | None = None  # From a model.
    stopped_after_answer: bool = False
    containers: list[Key] = field(default_factory=list)  # Among the calls that it waits inside.
    state: Any = None  # For a client, if the state has more keys than the output.


class Resume(Message):
    """The task has been claimed again. To let go of a parked run instead, the worker moves its phase."""


class Pending(Message):
    approvals: int


class CountPending(Request[Pending]):
    pass


class Lease(Message):
    seconds: float  # For how long no other worker can take the task over.


class CheckLease(Request[Lease]):
    pass


# Steps


class GraphBuilt(Message):
    nodes: list[str]


class BeginStep(Request[Done]):
    """Sent only once `max_steps` are used up."""

    steps: Count  # So far.


class NodeStarted(Message):
    node: Name
    path: list[str]
    place: Digest
    inside: Key
    superstep: Digest
    attempt: Count
    checkpoint: Key
    subgraph: Digest  # Tells apart the graphs that one node or call runs.


class NodeEnded(Message):
    how: Literal["finished", "paused", "failed"]
    node: Name
    path: list[str]
    place: Digest
    duration_ms: Count
    next: list[str] = field(default_factory=list)
    changed: dict[str, int] = field(default_factory=dict)  # Bytes, by key of the state.
    error: str = ""


class Interrupted(Message):
    """The graph has called `interrupt()`."""

    node: Name
    place: Key
    position: Count
    value: Any
    schema: dict[str, Any] | None
    id: Name = ""  # LangGraph's.
    top_node_id: Name = ""  # LangGraph's, of the top-level graph's node that it is inside.


class AtBreakpoint(Message):
    node: Name
    place: Key
    position: Count
    side: Literal["before", "in", "after"]  # `in` if the node has raised `NodeInterrupt`.
    value: Any  # What it raised.
    state: EditableState | None
    id: Name = ""  # LangGraph's, for what it raised.
    top_node_id: Name = ""


class CustomEvent(Message):
    """The graph has written to its stream."""

    node: Name
    place: Key
    data: Any


class ChildNumbered(Message):
    child: ChildRecord


class CountersChanged(Message):
    counters: dict[str, dict[str, int | dict[str, int]]]


class AttemptForgotten(Message):
    """A node is tried again, and its failed attempt performed no action."""

    place: Digest


class ActionsMissed(Message):
    """Their step has run again to its end without them."""

    calls: list[int]


# Tool calls and classed nodes


class ActionAdmission(Message):
    """The call has started, waits for a person, or is settled and has an `outcome`."""

    call: CallRecord
    waits: bool
    outcome: RecordedOutcome | None
    notes: tuple[str, str]  # What the model is told before the call's result, and after it.
    edited_args: dict[str, Any] | None
    unedited: list[str]  # The keys of `edited_args` that the person left alone.
    timeout: float | None
    lease_seconds: float
    confirms_result: bool  # The graph must not go on until the result is committed.


class BeginAction(Request[ActionAdmission]):
    draft: Draft
    definition: ToolDefinition
    enclosing: list[Key]  # The calls that it is made inside.
    inside_action: bool
    may_repeat: list[int]  # The ids of earlier actions.
    by_code: bool  # The code of the tool or classed node around it has chosen to make it, and no model.


class Next(StrEnum):
    RETURN = "return"
    RETRY = "retry"  # Ask again, which for an action in doubt means to wait.
    PAUSE = "pause"


class Settled(Message):
    status: CallStatus
    next: Next


class FinishAction(Request[Done]):
    key: Key
    container: bool
    result: bytes
    shown: Any
    inexact: bool
    is_error: bool  # The tool returned, but its result reports a failure.
    changes_state: bool
    with_credentials: bytes | None = None  # The exact result, if `result` has had credentials masked.


class FailAction(Request[Settled]):
    key: Key
    container: bool
    error_type: str
    message: str
    description: str
    leaves_doubt: bool
    inexact: bool
    never_sent: bool = False


class SuspendAction(Request[Settled]):
    """Something inside the call has paused."""

    key: Key
    container: bool


class ActionSlow(Message):
    key: Key


class Rule(Message):
    is_read: bool
    fallback: str  # The tool to try after this one has failed.


class FindRule(Request[Rule]):
    draft: Draft


class Counterparts(Message):
    keys: list[str]  # The likeliest first.


class FindCounterparts(Request[Counterparts]):
    """Which of these recorded calls could this be, made again with other arguments or another prompt?"""

    keys: list[Key]
    content: Any


class FellBack(Message):
    failed: Name
    fallback: Name
    found: bool


class Touched(Message):
    touch: TouchRecord


# Model calls


class Classes(Message):
    risks: dict[str, str]  # By name, and empty if unclassed. A name that is a LangChain tool's is left out.


class OfferTools(Request[Classes]):
    """A model is about to be offered these functions and provider-side tools."""

    tools: dict[Name, ToolDefinition]


class ModelAdmission(Message):
    """The call has started, or is settled and has an `outcome`."""

    call: CallRecord
    outcome: RecordedOutcome | None
    endpoint: Endpoint
    unusable_key: str  # Why the provider's key cannot be read.
    silence_timeout: float
    reply_timeout: float
    timeouts_are_set: bool  # By an admin. If not, the model's own time-out replaces them.


class BeginModelCall(Request[ModelAdmission]):
    draft: Draft
    endpoint: Endpoint
    provider: Name  # Set by the console's own models. A graph's model has only an address.
    prompt: list[dict[str, Any]]
    input_tokens: Count  # An estimate.
    max_output_tokens: Count  # Zero if the graph sets no limit.
    settings: Digest  # Of all else that affects the reply, if the agent caches replies.
    inside_action: bool
    may_act: bool = False  # It offers a provider-side tool that can act, so it is not safe to send again.


class Delta(Message):
    key: Key
    offset: Count
    text: str


class FinishModelCall(Message):
    key: Key
    position: Count | None
    result: bytes
    reply: dict[str, Any]
    usage: Usage


class Retry(Message):
    after: float | None  # Seconds. None if the call has failed for good.


class FailModelCall(Request[Retry]):
    key: Key
    failure: Failure
    error_type: str
    usage: Usage | None  # None if the provider turned the request away.
    inside_action: bool


# Checkpoints, the thread's history and the store


class PutCheckpoint(Message):
    parent: Address
    data: CheckpointData
    new_versions: dict[str, str]
    snapshots: list[str]  # The channels whose blob is a delta channel's snapshot.


class PutWrites(Message):
    address: Address
    task_id: str
    task_path: str
    writes: list[tuple[str, Blob]]


class Checkpoints(Message):
    found: list[SavedCheckpoint]


class GetCheckpoint(Request[Checkpoints]):
    address: Address


class ListCheckpoints(Request[Checkpoints]):
    thread_id: str
    checkpoint_ns: str | None
    checkpoint_id: str | None
    filter: dict[str, Any] | None
    before: str | None
    limit: Count | None


class ChannelHistories(Message):
    found: dict[str, ChannelHistory]


class GetChannelHistories(Request[ChannelHistories]):
    address: Address
    channels: list[str]


class StoredMessages(Message):
    found: dict[str, Blob]


class GetMessages(Request[StoredMessages]):
    thread_id: str
    digests: list[Digest]


class AttachmentContent(Message):
    base64_text: str  # Empty if the task has no such attachment.


class GetAttachment(Request[AttachmentContent]):
    reference: str


class ValuePiece(Message):
    """The next bytes of a large value."""

    data: bytes


class KeepValue(Message):
    """Store the pieces so far. There are none if the run has sent the value before."""

    digest: Key
    state_only: bool  # Only checkpoints and clients' streams refer to it so far.


class ValueContent(Message):
    content: bytes  # Empty if the thread has no such value.


class GetValue(Request[ValueContent]):
    digest: Key


class EarlierTurns(Message):
    results: list[RecordedOutcome]  # For each open call: its `result`, or else a `message` for the model.
    cancelled: bool  # The last task that ran was.
    manual_turns: list[tuple[list[Any], str]]  # Requests that the graph has not seen, and people's answers.


class GetEarlierTurns(Request[EarlierTurns]):
    last_task: UUID | None  # The one that wrote the thread's newest checkpoint.
    open_calls: list[tuple[str, Digest]]  # The ids and digests of its tool calls that have no result.


class StoreResults(Message):
    results: list[Any]


class UseStore(Request[StoreResults]):
    ops: list[StoreOp]


# Clients of LangGraph's server API


class StreamPart(Message):
    kind: Name  # A stream mode, or a `Part`.
    namespace: list[str]
    data: Any
    urgent: bool = False  # It has a reply's first words, which should not wait for company.


class Inquiry(Message):
    """It is numbered like a run. Until its `Answer`, the runner may read the checkpoints of `thread`."""

    topic: Topic
    graph: str
    arguments: dict[str, Any]
    definition: dict[str, Any] = field(default_factory=dict)
    agent: str = ""
    thread: str = ""
    identity: str = ""
    settings: TaskSettings = field(default_factory=TaskSettings)
    whole_checkpoints: bool = False


class Answer(Message):
    value: Any  # With a status other than 200, the text of the error.
    status: Annotated[int, Field(ge=200, lt=600)] = 200
    checkpoints: list[PutCheckpoint] = field(default_factory=list)
    writes: list[PutWrites] = field(default_factory=list)
