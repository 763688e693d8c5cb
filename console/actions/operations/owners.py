"""Records who owns the data in LangGraph's tables, which have no owner column, so it can be deleted."""

from uuid import UUID

from console.errors import Forbidden
from console.models import SideThread, Task, Thread


def record_side_thread(task: Task, name: str) -> None:
    if require_usable_thread(task, name) is None:  # One of our own has its checkpoints deleted with it.
        SideThread.objects.bulk_create(
            [SideThread(thread_id=task.thread_id, name=name)], ignore_conflicts=True
        )


def require_usable_thread(task: Task, name: str) -> UUID | None:
    """Return the console's thread that a graph has named, if it is one. It may not be another agent's."""
    try:
        named = UUID(name)
    except ValueError:
        return None
    if named == task.thread_id:
        return named
    agents = list(Thread.objects.filter(pk=named).values_list("agent", flat=True))
    if agents not in ([], [task.agent_id]):
        raise Forbidden(f"The thread {name} belongs to another agent.")
    return named if agents and str(named) == name else None
