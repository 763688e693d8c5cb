"""Keeps each message of a long history once for its thread, where the stock savers write it again at every step.

A checkpoint then holds only the messages' digests. The messages are the pending writes of a checkpoint that does
not exist and sorts before all others, so whatever copies or deletes a thread's rows takes them along.
"""

import hashlib
from typing import Any

from django.db import connection
from langchain_core.messages import BaseMessage

_MESSAGES_CHECKPOINT_ID = "0"
_DIGESTS_KEY = "__agentops_messages__"
_MAX_INLINE_MESSAGES = 8  # Up to this many, writing them again is cheaper than rows of their own.


def replace_with_digests(values: dict[str, Any], saver: Any, thread: str, known: set[str]) -> dict[str, Any]:
    """Replace each long history by its messages' digests. Those not yet `known` are written through `saver`."""
    config = {
        "configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": _MESSAGES_CHECKPOINT_ID}
    }

    def store(message: BaseMessage) -> str:
        name = hashlib.sha256(saver.serde.dumps_typed(message)[1]).hexdigest()[:24]
        if name not in known:
            saver.put_writes(config, [(_DIGESTS_KEY, message)], name)
            known.add(name)
        return name

    return {
        key: {_DIGESTS_KEY: list(map(store, value))} if _is_long(value) else value
        for key, value in values.items()
    }


def restore(values: dict[str, Any], serializer: Any, thread: str) -> None:
    for key, value in values.items():
        if type(value) is dict and _DIGESTS_KEY in value:
            stored = _read(thread, value[_DIGESTS_KEY])
            values[key] = [serializer.loads_typed(stored[name]) for name in value[_DIGESTS_KEY]]


def _is_long(value: Any) -> bool:
    return (
        type(value) is list
        and len(value) > _MAX_INLINE_MESSAGES
        and all(isinstance(one, BaseMessage) for one in value)
    )


def _read(thread: str, names: list[str]) -> dict[str, tuple[str, bytes]]:
    table, column = (
        ("checkpoint_writes", "blob") if connection.vendor == "postgresql" else ("writes", "value")
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT task_id, type, {column} FROM {table} WHERE thread_id = %s AND checkpoint_ns = '' "
            f"AND checkpoint_id = %s AND task_id IN ({', '.join(['%s'] * len(names))})",
            [thread, _MESSAGES_CHECKPOINT_ID, *names],
        )
        return {name: (kind, bytes(data)) for name, kind, data in cursor.fetchall()}
