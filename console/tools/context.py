"""Config and metadata keys shared by the runtime and the console's own graphs and tools."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from langgraph.config import get_config

# In a subgraph's config metadata: the name of the agent whose tool rules and level govern it.
MEMBER = "agentops_member"
# In a tool's metadata: [server, name]. Such a tool loses its class when its schema or description changes.
REMOTE = "agentops_remote"
# In a tool's metadata: the columns that its rule starts with.
INITIAL_RULE = "agentops_first_rule"
# In a tool's metadata: its result depends on whose task calls it, so it is never cached.
PERSONAL = "agentops_personal"
# In the metadata of the console's own chat models: the name of their provider.
PROVIDER = "agentops_provider"
# In `configurable`: the running task's `TaskContext`.
TASK_CONTEXT = "agentops_task"


@dataclass(frozen=True)
class TaskContext:
    task_id: UUID
    threads: tuple[UUID, ...]  # Its own, then those of the tasks that it replays or forks.
    agent_id: int
    user_id: int  # For a replay or a fork, the original's requester.
    live: bool
    now: datetime  # The start of the task, or of a replay's original, so a resume builds the same prompt.


def current_task_context() -> TaskContext:
    return get_config()["configurable"][TASK_CONTEXT]
