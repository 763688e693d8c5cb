"""Gives a replay or a fork its own copy of the checkpoint that it starts from."""

from typing import Any

from django.db import connection
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NULL_TASK_ID
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Command

from console.models import Task
from console.runtime.run import Run

# Checkpoint ids rise with time. Earlier ones are copied too, for stateful subgraphs and for delta channels.
_UP_TO = "checkpoint_id <= %(checkpoint)s"
_BEFORE = "checkpoint_id < %(checkpoint)s"
_REFERRED_TO = """(checkpoint_ns, channel, version) IN (
    SELECT checkpoint_ns, key, value FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')
    WHERE thread_id = %(source)s AND checkpoint_id <= %(checkpoint)s)"""
_ROWS = {
    "postgresql": {"checkpoints": _UP_TO, "checkpoint_writes": _BEFORE, "checkpoint_blobs": _REFERRED_TO},
    "sqlite": {"checkpoints": _UP_TO, "writes": _BEFORE},
}


class CheckpointMissing(Exception):
    pass


async def first_input(run: Run, graph: Pregel, config: RunnableConfig, saved: CheckpointTuple | None) -> Any:
    """Return the graph's input for a replay or fork that has written no checkpoint of its own yet."""
    task = run.task
    if saved is None:
        run.enqueue(_copy_checkpoints)
        saved = await graph.checkpointer.aget_tuple(config)  # type: ignore[union-attr]
    if saved is None or saved.checkpoint["id"] != task.checkpoint:
        raise CheckpointMissing("The original's checkpoints have been deleted.")
    if not task.state_edit or any(writer == NULL_TASK_ID for writer, *_ in saved.pending_writes or ()):
        return None
    if not task.edit_as_node:
        return Command(update=task.edits if task.earlier_edits else task.state_edit)
    await graph.aupdate_state(config, task.state_edit, as_node=task.edit_as_node)
    return None


def _copy_checkpoints(task: Task) -> None:
    source = task.origin.thread_id if task.origin else None
    values = {"source": str(source), "target": str(task.thread_id), "checkpoint": task.checkpoint}
    with connection.cursor() as cursor:
        for table, wanted in _ROWS[connection.vendor].items():
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            columns = ", ".join(f'"{each[0]}"' for each in cursor.description if each[0] != "thread_id")
            cursor.execute(
                f"INSERT INTO {table} (thread_id, {columns}) SELECT %(target)s, {columns} FROM {table} "
                f"WHERE thread_id = %(source)s AND {wanted} ON CONFLICT DO NOTHING",
                values,
            )
