"""Records who owns the data in LangGraph's tables, which have no owner column, so it can be deleted."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from console.models import SideThread, StoreWriter, Task, Thread


def record_store_writes(user_id: int, items: Iterable[tuple[tuple[str, ...], str]]) -> None:
    """`items` are (namespace, key) pairs."""
    writers = (StoreWriter(prefix=".".join(names), key=key, user_id=user_id) for names, key in items)
    StoreWriter.objects.bulk_create(writers, ignore_conflicts=True)


def record_side_thread(task: Task, name: str) -> None:
    with suppress(ValueError):
        if str(UUID(name)) == name and Thread.objects.filter(pk=name).exists():
            return  # One of our own threads: its checkpoints are deleted with it.
    SideThread.objects.bulk_create([SideThread(thread_id=task.thread_id, name=name)], ignore_conflicts=True)
