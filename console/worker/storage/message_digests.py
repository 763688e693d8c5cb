"""Reads the messages of a long history, which a checkpoint holds only as digests (see `DIGESTS_KEY`)."""

from typing import Any

from django.db import connection

from console.protocol.histories import members_of, messages_of
from console.protocol.keys import DIGESTS_KEY, MESSAGES_CHECKPOINT_ID
from console.protocol.records import Blob


def restore(values: Any, serializer: Any, thread: str) -> None:
    for key, value in values.items():
        if type(value) is dict and DIGESTS_KEY in value:
            stored = messages_of(value[DIGESTS_KEY], read(thread, value[DIGESTS_KEY]))
            values[key] = [serializer.loads_typed((each.type, each.data)) for each in stored]


def read(thread: str, digests: list[str]) -> dict[str, Blob]:
    """Return what the digests stand for, and the members of the groups among them."""
    found: dict[str, Blob] = {}
    while digests:
        found |= (level := _read_rows(thread, digests))
        digests = [*{member for each in level.values() for member in members_of(each)} - found.keys()]
    return found


def _read_rows(thread: str, digests: list[str]) -> dict[str, Blob]:
    table, column = (
        ("checkpoint_writes", "blob") if connection.vendor == "postgresql" else ("writes", "value")
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT task_id, type, {column} FROM {table} WHERE thread_id = %s AND checkpoint_ns = '' "
            f"AND checkpoint_id = %s AND task_id IN ({', '.join(['%s'] * len(digests))})",
            [thread, MESSAGES_CHECKPOINT_ID, *digests],
        )
        return {name: Blob(kind, bytes(data)) for name, kind, data in cursor.fetchall()}
