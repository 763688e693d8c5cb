"""Reads the messages of a long history, which a checkpoint holds only as digests (see `DIGESTS_KEY`)."""

from typing import Any

from django.db import connection

from console.protocol.keys import DIGESTS_KEY, MESSAGES_CHECKPOINT_ID


def restore(values: Any, serializer: Any, thread: str) -> None:
    for key, value in values.items():
        if type(value) is dict and DIGESTS_KEY in value:
            stored = read(thread, value[DIGESTS_KEY])
            values[key] = [serializer.loads_typed(stored[name]) for name in value[DIGESTS_KEY]]


def read(thread: str, names: list[str]) -> dict[str, tuple[str, bytes]]:
    table, column = (
        ("checkpoint_writes", "blob") if connection.vendor == "postgresql" else ("writes", "value")
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT task_id, type, {column} FROM {table} WHERE thread_id = %s AND checkpoint_ns = '' "
            f"AND checkpoint_id = %s AND task_id IN ({', '.join(['%s'] * len(names))})",
            [thread, MESSAGES_CHECKPOINT_ID, *names],
        )
        return {name: (kind, bytes(data)) for name, kind, data in cursor.fetchall()}
