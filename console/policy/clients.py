"""What a task keeps of the client that started it through LangGraph's server API."""

from typing import Any, TypedDict
from uuid import UUID, uuid4, uuid5

from console.protocol.clients import Nodes

# With it, an agent has the assistant id that its graph has on LangGraph's server, which clients may have stored.
_ASSISTANT_NAMESPACE = UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


class Client(TypedDict, total=False):
    """`Task.client`."""

    # Of the present run. `ClientRun` explains most.
    run_id: str
    assistant_id: str
    stream_modes: list[str]
    subgraphs: bool
    interrupt_before: Nodes
    interrupt_after: Nodes
    # How the task starts.
    has_input: bool
    has_state: bool  # The thread had a checkpoint, though it may have had no task.
    checkpoint: dict[str, Any]
    command: dict[str, Any]
    command_stored: bool
    # For the questions of its first step, which another task has asked before.
    passes_breakpoints: bool
    resume: Any
    questions: list[Any]  # If any are listed, `resume` answers no other.
    subgraph_numbers: dict[str, list[str]]  # For `plain_namespace`.
    run_opened_here: str  # The id of the last run that someone in the console has brought about.
    rolled_back: bool
    reply_saved: bool  # A person did the task, and their answer is in the graph's state.


def default_assistant_id(agent_name: str) -> UUID:
    return uuid5(_ASSISTANT_NAMESPACE, agent_name)


def default_client(agent_name: str) -> Client:
    """For a task that is started in a client's thread from elsewhere."""
    return Client(
        run_id=str(uuid4()),
        assistant_id=str(default_assistant_id(agent_name)),
        stream_modes=["values", "messages-tuple", "custom"],
        has_input=True,
        has_state=True,
    )
