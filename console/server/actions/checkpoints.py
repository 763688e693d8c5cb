"""Copies and deletes a thread's checkpoints as rows, and notes which actions its state no longer shows."""

from collections.abc import Iterable
from typing import Literal
from uuid import UUID

from django.db import connection
from django.db.models import Exists, OuterRef, Q

from console.actions.operations.deleting import ACTIVE_TASK, CHECKPOINT_TABLES
from console.actions.tasks.checkpoint_copies import copy_checkpoint_rows
from console.models import Call, ServerThread, Task
from console.policy.lifecycle import Status
from console.protocol.keys import MESSAGES_CHECKPOINT_ID
from console.server.queries import checkpoints


def copy_checkpoints(source: UUID, target: UUID) -> None:
    every_row = dict.fromkeys(CHECKPOINT_TABLES[connection.vendor], "TRUE")
    copy_checkpoint_rows(every_row, source=str(source), target=str(target))


def delete_checkpoints_after(thread: UUID, checkpoint: str) -> None:
    """Also what any node has written since the top-level checkpoint that is then the newest, but its questions."""
    writes = CHECKPOINT_TABLES[connection.vendor][-1]
    with connection.cursor() as cursor:
        cursor.execute(
            "DELETE FROM checkpoints WHERE thread_id = %s AND checkpoint_id > %s", [str(thread), checkpoint]
        )
        cursor.execute(
            f"DELETE FROM {writes} WHERE thread_id = %s AND checkpoint_id >= %s AND checkpoint_id != %s "
            "AND (channel != '__interrupt__' OR checkpoint_id > %s)",
            [str(thread), checkpoints.newest(thread), MESSAGES_CHECKPOINT_ID, checkpoint],
        )


def note_start_from(thread: UUID, checkpoint: str, *, repeats_step: bool) -> None:
    """The thread goes on from this top-level checkpoint, so what is done after it may be done again.

    With `repeats_step`, so may what its own task did in a step that never finished.
    """
    writer, *later = checkpoints.writers_from(thread, checkpoint) or [""]
    number = (
        Task.objects.filter(pk__in=[writer or None], thread=thread).values_list("number", flat=True).first()
    )
    rewound = Q(pk__in=[*filter(None, later)]) | Q(thread=thread, number__gt=number or 0)
    if writer:
        rewound |= Q(pk=writer) & (~Q(status=Status.SUCCEEDED) if repeats_step else ACTIVE_TASK)
    note_rewound(thread, rewound)


def note_rewound(thread: UUID, tasks: Q) -> None:
    acted = Exists(Call.objects.performed().filter(task=OuterRef("pk")))
    if ids := Task.objects.filter(tasks, acted | ACTIVE_TASK).values_list("pk", flat=True):
        add_to_thread(thread, "rewound", map(str, ids))


def add_to_thread(thread: UUID, column: Literal["rewound", "unconfirmed"], items: Iterable[str]) -> None:
    served = ServerThread.objects.select_for_update(no_key=True).filter(pk=thread)
    for known in served.values_list(column, flat=True):
        served.update(**{column: sorted({*known, *items})})
