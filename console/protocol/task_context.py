"""What running code can know about its task."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

running_task: ContextVar[UUID | None] = ContextVar("agentops_running_task", default=None)

# Closes a cancelled turn in its thread's messages.
CANCELLED_TURN_MESSAGE = "The request was cancelled at this point. Nothing more is to be done for it."


@dataclass(frozen=True)
class TaskContext:
    task_id: UUID
    threads: tuple[UUID, ...]  # Its own, then those of the tasks that it replays or forks.
    agent_id: int
    user_id: int  # For a replay or a fork, the original's requester.
    live: bool
    now: datetime  # The start of the task, or of a replay's original, so a resume builds the same prompt.
