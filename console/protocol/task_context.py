"""What running code can know about its task."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

running_task: ContextVar[UUID | None] = ContextVar("agentops_running_task", default=None)

# Closes a cancelled turn in its thread's messages.
CANCELLED_TURN_MESSAGE = "The request was cancelled at this point. Nothing more is to be done for it."

# How the name of an owner begins.
END_USER_PREFIX = "user:"
ACCOUNT_PREFIX = "account:"


@dataclass(frozen=True)
class TaskContext:
    task_id: UUID
    threads: tuple[UUID, ...]  # Its own, then those of the tasks that it replays or forks.
    agent_id: int
    user_id: int  # For a replay or a fork, the original's requester.
    live: bool
    now: datetime  # The start of the task, or of a replay's original, so a resume builds the same prompt.
    end_user: str = ""  # The task's `user`. Empty if it runs for its requester.

    @property
    def owner(self) -> str:
        return owner_of(self.user_id, self.end_user)


@dataclass(frozen=True)
class TaskSettings:
    """What the caller gave besides the input, unmasked."""

    context: dict[str, Any] = field(default_factory=dict, repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    metadata: dict[str, Any] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list, repr=False)  # The texts in them that must not be shown.
    # As the project's own auth has described them.
    user: dict[str, Any] = field(default_factory=dict, repr=False)


def owner_of(requester_id: int, end_user: str) -> str:
    """Name whom a task runs for. An end user is never the account that has the same name or number."""
    return f"{END_USER_PREFIX}{end_user}" if end_user else f"{ACCOUNT_PREFIX}{requester_id}"
