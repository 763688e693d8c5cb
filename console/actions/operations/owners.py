"""Notes whose data a graph has put in LangGraph's tables, which know no owners, so that it can be deleted."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from console.models import SideThread, StoreWriter, Task, Thread


def note_store_writes(user_id: int, items: Iterable[tuple[tuple[str, ...], str]]) -> None:
    """`items` are namespaces and keys."""
    writers = (StoreWriter(prefix=".".join(names), key=key, user_id=user_id) for names, key in items)
    StoreWriter.objects.bulk_create(writers, ignore_conflicts=True)


def note_side_thread(task: Task, name: str) -> None:
    with suppress(ValueError):
        if str(UUID(name)) == name and Thread.objects.filter(pk=name).exists():
            return  # Its checkpoints go when it does.
    SideThread.objects.bulk_create([SideThread(thread_id=task.thread_id, name=name)], ignore_conflicts=True)
