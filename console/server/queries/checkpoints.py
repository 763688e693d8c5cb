"""What a thread's checkpoints say without the graph's code: their order, and who wrote them. Ids rise with time."""

import json
from typing import Any
from uuid import UUID

from django.db import connection

from console import db
from console.models import Task
from console.server.namespaces import plain_namespace

_TOP = "FROM checkpoints WHERE thread_id = %s AND checkpoint_ns = ''"


def _rows(sql: str, thread: UUID, *values: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, [str(thread), *values])
        return cursor.fetchall()


def newest(thread: UUID) -> str:
    """Return the id of the top-level graph's, or an empty string."""
    return db.execute(f"SELECT max(checkpoint_id) {_TOP}", str(thread))[0][0] or ""


def newest_of_any_graph(thread: UUID) -> str:
    return (
        db.execute("SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = %s", str(thread))[0][0] or ""
    )


def exists(thread: UUID, checkpoint: str) -> bool:
    return bool(
        _rows("SELECT 1 FROM checkpoints WHERE thread_id = %s AND checkpoint_id = %s", thread, checkpoint)
    )


def has_child(thread: UUID, checkpoint: str) -> bool:
    return bool(_rows(f"SELECT 1 {_TOP} AND parent_checkpoint_id = %s LIMIT 1", thread, checkpoint))


def writers_from(thread: UUID, checkpoint: str) -> list[str]:
    """Return the task that wrote this top-level checkpoint, and those of each later one. "" stands for none."""
    rows = _rows(f"SELECT metadata {_TOP} AND checkpoint_id >= %s ORDER BY checkpoint_id", thread, checkpoint)
    return [json.loads(metadata).get("task", "") for (metadata,) in rows]


def with_stored_namespace(thread: UUID, address: dict[str, Any]) -> dict[str, Any]:
    """A client may name a subgraph as its stream did."""
    if not (wanted := address.get("checkpoint_ns")):
        return address
    in_order = "GROUP BY checkpoint_ns ORDER BY min(checkpoint_id)"
    stored = [
        name
        for (name,) in _rows(f"SELECT checkpoint_ns FROM checkpoints WHERE thread_id = %s {in_order}", thread)
    ]
    known: dict[str, list[str]] = {}
    tasks = Task.objects.filter(thread=thread, client__has_key="subgraph_numbers").order_by("number")
    for numbers in tasks.values_list("client__subgraph_numbers", flat=True):
        known |= numbers
    names = {"|".join(plain_namespace(name.split("|"), known)): name for name in stored} | {
        name: name for name in stored
    }
    found: dict[str, Any] = {"checkpoint_ns": names.get(wanted, wanted)}
    if "checkpoint_map" in address:
        found["checkpoint_map"] = {
            names.get(name, name): id for name, id in address["checkpoint_map"].items()
        }
    return address | found


def top_level_id(address: dict[str, Any]) -> str:
    """A subgraph's checkpoint names those of the graphs around it."""
    if address.get("checkpoint_ns"):
        return address.get("checkpoint_map", {}).get("", "")
    return address.get("checkpoint_id", "")
