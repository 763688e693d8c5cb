"""Gives a replay or a fork its own copy of the checkpoint that it starts from."""

from django.db import connection

from console.actions.tasks.checkpoint_copies import copy_checkpoint_rows
from console.models import Task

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


def copy_starting_checkpoint(task: Task) -> None:
    source = task.origin.thread_id if task.origin else None
    values = {"source": str(source), "target": str(task.thread_id), "checkpoint": task.checkpoint}
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM checkpoints WHERE thread_id = %(target)s LIMIT 1", values)
        if cursor.fetchone():  # An earlier run has made the copy, or the task started afresh.
            return
    copy_checkpoint_rows(_ROWS[connection.vendor], **values)
