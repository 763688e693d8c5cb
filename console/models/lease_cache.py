"""What the holder of a lease need not read back, since nobody else adds to its task's ledger."""

from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from console.models import Call, Task


@dataclass
class LeaseCache:
    """An empty cache is always safe. A transaction that fails empties it."""

    task: "Task | None" = None  # As it was last committed.
    call_names: set[str] | None = None  # A superset of the keys and digests in the task's ledger.
    message_numbers: dict[str, int] | None = None  # Of the thread's newest messages, by digest.
    output_numbers: dict[str, int] | None = None  # Of all the thread's `OutputMessage` rows, by digest.
    started_model_calls: dict[int, "Call"] = field(default_factory=dict)  # By id.
    none_pending: bool = False  # The task is known to have no pending approval.
    only_reads: bool = False  # No action was started and no approval opened, so none can be left over.

    @classmethod
    def at_claim(cls, task: "Task") -> "LeaseCache":
        cache = cls()
        if not task.has_history:
            cache = cls(call_names=set(), message_numbers={} if task.number == 1 else None, only_reads=True)
            cache.none_pending = True
        cache.task = own = copy(task)  # The run goes on reading the original, in another thread.
        del own.input
        vars(own).update(deepcopy({name: vars(own)[name] for name in ("client", "counters", "nodes")}))
        own.lease_cache, own.unsaved_events = cache, []
        return cache

    def continue_from(self, earlier: "LeaseCache") -> None:
        """Take over what the task's last run knew. No other run may have come between."""
        self.call_names, self.message_numbers = earlier.call_names, earlier.message_numbers
        self.output_numbers = earlier.output_numbers
