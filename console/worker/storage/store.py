"""Serves a graph's store. Its task says whose area it uses, never its runner."""

from collections.abc import Callable
from functools import partial
from typing import Any

from console.models import Agent, StoreItem, Task
from console.protocol.messages import StoreResults, UseStore
from console.protocol.store import GetItem, IndexItem, ListNamespaces, PutItem, SearchItems, StoreOp
from console.protocol.task_context import TaskContext
from console.store import actions, queries, rules
from console.worker.run import Run


async def use_store(run: Run, about: TaskContext, request: UseStore) -> StoreResults:
    """As in LangGraph's stores, a batch reads what was there before its own writes."""
    # Checked first, since a write that fails ends the task.
    writes = [_prepare(about, op) for op in request.ops if isinstance(op, PutItem | IndexItem)]
    results: list[Any] = [None] * len(request.ops)
    if len(writes) < len(request.ops):
        # A search may be slow, and every task's writes would wait behind it.
        answers = await run.read(lambda: [_read(about.owner, op) for op in request.ops])
        results = [result for result, _ in answers]
        if about.live and (used := {item.pk for _, items in answers for item in items if item.expires_at}):
            writes.insert(0, lambda task: actions.refresh_items(used))
    if writes:
        await run.write(lambda task: [write(task) for write in writes])
    return StoreResults(results)


def _prepare(about: TaskContext, op: PutItem | IndexItem) -> Callable[[Task], None]:
    if isinstance(op, IndexItem):  # It changes no item, so any task may.
        packed = rules.pack_vectors(op.vectors.values)
        return lambda task: actions.index_item(about.owner, op.id, op.revision, op.vectors.index, packed)
    if not about.live:
        raise ValueError("Only a live task writes to the store.")
    if op.value is not None:
        rules.check_put(op)
    write = partial(
        actions.write_item,
        about.owner,
        about.user_id,
        op,
        rules.pack_vectors(op.vectors.values) if op.vectors else None,
    )
    return lambda task: write(shared=task.agent.store_writes == Agent.StoreWrites.SHARED)


def _read(owner: str, op: StoreOp) -> tuple[Any, list[StoreItem]]:
    """Return the result, and the items whose time to live starts again."""
    match op:
        case GetItem() if item := queries.get_item(owner, op):
            return queries.as_data(item), [item] if op.refresh_ttl else []
        case SearchItems():
            found = queries.search_items(owner, op)
            if isinstance(found, queries.Unindexed):
                return {"unindexed": [*map(_to_embed, found.items)]}, []
            result = [queries.as_data(item) | {"score": score} for item, score in found]
            return result, [item for item, _ in found if op.refresh_ttl]
        case ListNamespaces():
            return queries.list_namespaces(owner, op), []
    return None, []


def _to_embed(item: StoreItem) -> dict[str, Any]:
    return {"id": item.pk, "revision": item.revision, "value": item.value, "fields": item.fields}
