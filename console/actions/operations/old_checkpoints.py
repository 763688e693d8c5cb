"""Deletes the checkpoints of a thread that its next task does not need. Lock the threads first."""

import json
from collections.abc import Collection
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Q

from console.actions.tasks.attachments import attachments_of, unlink_attachments
from console.models import Task
from console.policy.lifecycle import Reason
from console.protocol.keys import MESSAGES_CHECKPOINT_ID
from console.protocol.large_values import values_in

_HERE = "thread_id = %s AND checkpoint_ns = %s"
_VALUE_COLUMNS = {
    "postgresql": {"checkpoint_blobs": "blob", "checkpoint_writes": "blob"},
    "sqlite": {"checkpoints": "checkpoint", "writes": "value"},
}
_UNUSED_BLOBS = """DELETE FROM checkpoint_blobs WHERE thread_id = %s AND (checkpoint_ns, channel, version) NOT IN (
    SELECT checkpoint_ns, key, value FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')
    WHERE thread_id = %s)"""


def delete_old_checkpoints(threads: Collection[UUID]) -> None:
    is_postgres = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        for thread in map(str, threads):
            for namespace, oldest_kept in _oldest_needed(cursor, thread).items():
                for table in ("checkpoints", "checkpoint_writes" if is_postgres else "writes"):
                    cursor.execute(
                        f"DELETE FROM {table} WHERE {_HERE} AND checkpoint_id < %s AND checkpoint_id != %s",
                        [thread, namespace, oldest_kept, MESSAGES_CHECKPOINT_ID],
                    )
            if is_postgres:
                cursor.execute(_UNUSED_BLOBS, [thread, thread])
            if values := attachments_of(thread=UUID(thread), state_only=True):
                unlink_attachments([UUID(thread)], Q(attachment__in=values - _values_in_use(cursor, thread)))


def _values_in_use(cursor: Any, thread: str) -> set[str]:
    used: set[str] = set()
    for table, column in _VALUE_COLUMNS[connection.vendor].items():
        cursor.execute(f"SELECT {column} FROM {table} WHERE thread_id = %s", [thread])
        used |= values_in([bytes(data or b"") for (data,) in cursor.fetchall()])
    return used


def _oldest_needed(cursor: Any, thread: str) -> dict[str, str]:
    """Return a checkpoint's id for each of the thread's namespaces. Ids rise with time."""
    turns = Task.objects.filter(thread=UUID(thread)).exclude(checkpoint="").order_by("-number")
    # The next task may start from before the cancelled turns.
    cancelled = takewhile(
        lambda turn: turn[0] == Reason.CANCELLED, turns.values_list("stop_reason", "checkpoint")
    )
    limit = min((checkpoint for _, checkpoint in cancelled), default=None)
    cursor.execute(
        "SELECT checkpoint_ns, checkpoint_id, metadata FROM checkpoints "
        "WHERE thread_id = %s ORDER BY checkpoint_id DESC",
        [thread],
    )
    needed: dict[str, str] = {}
    for namespace, checkpoint, metadata in cursor.fetchall():
        if namespace not in needed and (limit is None or checkpoint < limit):
            # A delta channel's value is rebuilt from the writes of the checkpoints before this one.
            has_deltas = json.loads(metadata).get("counters_since_delta_snapshot")
            needed[namespace] = "" if has_deltas else checkpoint
    return needed
