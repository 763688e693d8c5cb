"""Deletes parts of threads, for retention and erasure. Lock the threads with `lock_threads` first."""

from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet

from console.actions.tasks.attachments import delete_unused_attachments, unlink_attachments
from console.models import (
    Approval,
    Attempt,
    AuditContent,
    Call,
    Case,
    Delivery,
    Event,
    Grant,
    Message,
    OutputMessage,
    ServerThread,
    SideThread,
    Task,
    Thread,
)
from console.policy.lifecycle import UNFINISHED
from console.protocol.large_values import values_in
from console.protocol.values import DELETED

CHECKPOINT_TABLES = {
    "postgresql": ("checkpoints", "checkpoint_blobs", "checkpoint_writes"),
    "sqlite": ("checkpoints", "writes"),
}
# An allowlist, so that text under a new key is deleted by default. Numbers and flags are kept.
_METADATA_KEYS = {
    *("node", "path", "place", "inside", "superstep", "subgraph", "checkpoint", "next", "changed", "worker"),
    *("model", "tool", "risk", "level", "verdict", "kind", "limit", "stop_reason", "not_before"),
    *("by", "edited_by", "votes", "group"),
}
_CONTENT_KEYS = ("args", "result", "value")  # Deleted even when the value is a number.
CHUNK_SIZE = 500

ACTIVE_TASK = Q(status__in=UNFINISHED) | Q(lease_until__isnull=False)


def lock_threads(threads: Collection[UUID]) -> set[UUID]:
    """Lock the threads and their tasks, and return the threads that were locked in full.

    Rows that are already locked are skipped, so this cannot deadlock.
    """
    rows = Thread.objects.filter(pk__in=threads).select_for_update(skip_locked=True)
    locked_threads = set(rows.values_list("pk", flat=True))
    tasks = Task.objects.filter(thread__in=locked_threads).order_by().values_list("pk", "thread")
    locked_tasks = set(tasks.select_for_update(skip_locked=True))
    return locked_threads - {thread for _, thread in set(tasks) - locked_tasks}


def with_reruns(threads: set[UUID]) -> set[UUID]:
    """Add the threads of replays, forks and shadows: they copy the data, whoever started them."""
    found, frontier = set(threads), threads
    while frontier:
        frontier = {
            *Task.objects.filter(origin__thread__in=frontier).values_list("thread", flat=True)
        } - found
        found |= frontier
    return found


def delete_events(threads: Collection[UUID]) -> None:
    Event.objects.filter(task__in=_task_ids(threads)).delete()


def delete_checkpoints(threads: Collection[UUID]) -> None:
    _delete_checkpoints_of([*map(str, threads)])
    _close_to_clients(threads)
    unlink_attachments(threads, Q(state_only=True))
    Grant.objects.filter(thread__in=threads).delete()
    for side_threads in _in_chunks(SideThread.objects.filter(thread__in=threads)):
        writers = set(side_threads.values_list("name", "thread__requester", "thread__user"))
        side_threads.delete()
        links = SideThread.objects.filter(name__in={name for name, *_ in writers})
        shared = set(links.exclude(thread=None).values_list("name", flat=True))
        if unshared := {name for name, *_ in writers} - shared:
            _delete_checkpoints_of(list(unshared))
            links.filter(name__in=unshared).delete()
        for name, user, end_user in writers:
            if name in shared:  # So that an erasure still finds it.
                SideThread.objects.get_or_create(name=name, user_id=user, end_user=end_user)


def shared_side_threads(threads: Any, aged: Q) -> QuerySet[SideThread]:
    """Return other threads' links to side threads that these threads, or the `aged` ones, wrote to.

    A side thread holds checkpoints under a `thread_id` that the graph chose itself.
    """
    names = SideThread.objects.filter(Q(thread__in=threads) | aged).values("name")
    return SideThread.objects.filter(name__in=names, thread__isnull=False).exclude(thread__in=threads)


def delete_shared_checkpoints(threads: Collection[UUID], aged: Q) -> None:
    """Delete all checkpoints of shared side threads: each includes the earlier ones, whoever wrote them."""
    if names := list(shared_side_threads(threads, aged).values_list("name", flat=True).distinct()):
        _delete_checkpoints_of(names)


def evaluation_threads(cases: QuerySet[Case]) -> set[UUID]:
    """Return the threads in which evaluations ran or judged the cases."""
    pairs = Attempt.objects.filter(case__in=cases).values_list("task__thread", "judge__thread")
    return {thread for pair in pairs for thread in pair if thread}


def delete_cases(cases: QuerySet[Case]) -> None:
    """Delete the cases, whose sets must be locked. Evaluation reports keep their figures."""
    Attempt.objects.filter(case__in=cases).update(name=DELETED, checks={}, faults=[])
    cases.delete()
    delete_unused_attachments()


def _close_to_clients(threads: Collection[UUID]) -> None:
    """The server API's rows hold the state, the requests and the streams."""
    ServerThread.objects.filter(pk__in=threads).only("pk").delete()


def _delete_checkpoints_of(names: list[str]) -> None:
    placeholders = ", ".join(["%s"] * len(names))
    with connection.cursor() as cursor:
        for table in CHECKPOINT_TABLES[connection.vendor]:
            cursor.execute(f"DELETE FROM {table} WHERE thread_id IN ({placeholders})", names)


def delete_payloads(threads: Collection[UUID], *, keep_audit: bool = False) -> None:
    tasks = _task_ids(threads)
    cleared: dict[str, object] = {"args": {}, "edited_args": None, "message": "", "value": None}
    Call.objects.filter(task__in=tasks).update(
        **cleared, prompt=[], result=None, sealed_result="", warning="", cache_key=""
    )
    Approval.objects.filter(task__in=tasks).update(**cleared, description="", reason=DELETED, cause=None)
    Delivery.objects.filter(task__in=tasks).delete()
    quoted = AuditContent.objects.filter(task__in=tasks)
    if not keep_audit:
        quoted.delete()
    Message.objects.filter(thread__in=threads).delete()
    OutputMessage.objects.filter(thread__in=threads).delete()
    Task.objects.filter(pk__in=tasks).update(
        input={},
        title="",
        output=None,
        answer="",
        stop_detail="",
        stop_cause=None,
        state_edit=None,
        earlier_edits=[],
        webhook="",
        client=None,
        context={},
        config={},
        metadata={},
        sealed_settings="",
    )
    unlink_attachments(threads, ~Q(attachment__in=values_in([*quoted.values_list("data", flat=True)])))
    _close_to_clients(threads)
    field = Event._meta.get_field("data")
    for events in _in_chunks(Event.objects.filter(task__in=tasks)):
        changed = [
            (field.get_db_prep_save(stripped, connection), pk)
            for pk, data in events.values_list("pk", "data")
            if (stripped := _strip_content(data)) != data
        ]
        with connection.cursor() as cursor:  # `bulk_update` takes ten times as long to build its statement.
            cursor.executemany(f"UPDATE {Event._meta.db_table} SET data = %s WHERE id = %s", changed)


def delete_threads(threads: Collection[UUID]) -> int:
    """Return the number of tasks deleted."""
    delete_checkpoints(threads)
    chunks = _in_chunks(Task.objects.filter(thread__in=threads))
    count = sum(tasks.only("pk").delete()[1].get(Task._meta.label, 0) for tasks in chunks)
    Thread.objects.filter(pk__in=threads).delete()
    delete_unused_attachments()
    return count


def _in_chunks(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    """Yield the rows in chunks: a transaction that idles too long between statements is terminated."""
    keys = list(rows.order_by().values_list("pk", flat=True))
    for start in range(0, len(keys), CHUNK_SIZE):
        yield rows.model._default_manager.filter(pk__in=keys[start : start + CHUNK_SIZE]).order_by()


def _task_ids(threads: Collection[UUID]) -> Any:
    return Task.objects.filter(thread__in=threads).values("pk")


def _strip_content(data: dict[str, Any]) -> dict[str, Any]:
    def strip_value(key: str, value: Any) -> Any:
        if (
            key in _METADATA_KEYS
            or value in (None, "")
            or (isinstance(value, int | float) and key not in _CONTENT_KEYS)
        ):
            return value
        return {"content": DELETED} if key == "reply" else DELETED

    return {key: strip_value(key, value) for key, value in data.items()}
