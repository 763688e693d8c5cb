"""Making, labelling, copying and deleting a client's threads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID, uuid4

from django.db import IntegrityError, transaction
from django.db.models import Exists, QuerySet

from console import db
from console.actions.audit import audit
from console.actions.operations import deleting, retention
from console.actions.periodic_jobs import process_each
from console.actions.tasks.attachments import attachments_of, link_attachments
from console.actions.tasks.submissions import lock_thread_row
from console.actions.tasks.transactions import lock_tasks, set_status
from console.db import clock
from console.db.short_transactions import short_transaction, short_unless_nested
from console.errors import Conflict, Invalid, NotFound
from console.models import Agent, Approval, Schedule, ServerThread, SideThread, Task, Thread
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.roles import Verb
from console.policy.task_settings import parse_part
from console.protocol.causes import because
from console.queries.access import require
from console.queries.pruned import has_history
from console.server.actions.checkpoints import copy_checkpoints, note_start_from
from console.server.queries import checkpoints
from console.server.queries.access import Caller

MAX_OPEN_RUNS = 1000  # Of one thread.
THREADS_TO_DELETE = ServerThread.objects.filter(deleted=True)


class ThreadExists(Conflict):
    def __init__(self, thread_id: UUID) -> None:
        super().__init__(f"Thread with ID {thread_id} already exists.")


def no_such_thread(thread_id: UUID) -> NotFound:
    return NotFound(f"Thread with ID {thread_id} not found.")


def require_same_graph(thread: Thread, agent: Agent) -> None:
    if thread.agent_id not in (None, agent.pk):
        raise Conflict(f"This thread belongs to the graph “{thread.agent}”. A thread runs only one graph.")


@transaction.atomic
def create_thread(
    caller: Caller, thread_id: UUID | None, metadata: dict[str, Any], *, stateless: bool = False
) -> ServerThread:
    require(caller.account, Verb.SUBMIT)
    metadata, now = parse_part("metadata", metadata), clock.now()
    if thread_id:
        _free_id(caller, thread_id)
    thread = Thread(id=thread_id or uuid4(), created_at=now, requester=caller.account, user=caller.end_user)
    served = ServerThread(
        thread=thread, metadata=metadata, stateless=stateless, updated_at=now, state_updated_at=now
    )
    try:
        with db.batch():
            db.insert(thread)
            db.insert(served)
    except IntegrityError as error:
        raise ThreadExists(thread.pk) from error
    return served


_lock_for_delete = db.Prepared(lambda *, thread: Thread.objects.select_for_update().filter(pk=thread))
_side_thread = db.Prepared(lambda *, name: SideThread.objects.filter(name=name).values_list("name")[:1])


def _free_id(caller: Caller, thread_id: UUID) -> None:
    """A thread that was deleted, or has aged, leaves its id to its owner. Its tasks move to a new one."""
    if (old := _lock_for_delete.first(thread=thread_id)) is None:
        # A graph may keep checkpoints under an id of its own choice.
        if _side_thread.rows(name=str(thread_id)):
            raise ThreadExists(thread_id)
        return
    if not caller.owns(old) or has_history(old):
        raise ThreadExists(thread_id)
    deleting.delete_checkpoints([thread_id])
    old.pk, old._state.adding = uuid4(), True
    old.save()
    for relation in Thread._meta.get_fields(include_hidden=True):
        if relation.one_to_many:
            link: Any = relation.remote_field
            link.model._base_manager.filter(**{link.name: thread_id}).update(**{link.name: old})
    Thread.objects.filter(pk=thread_id).delete()


@db.Prepared
def _has_active_tasks(*, thread: db.Param) -> QuerySet[ServerThread, Any]:
    active = Task.objects.filter(deleting.ACTIVE_TASK, thread=thread)
    return ServerThread.objects.filter(pk=thread, deleted=False).values_list(Exists(active))


@db.Prepared
def _lock_labels(*, thread: db.Param) -> QuerySet[ServerThread]:
    return ServerThread.objects.select_for_update(no_key=True).filter(pk=thread).only("metadata")


@contextmanager
def lock_thread(thread_id: UUID) -> Iterator[tuple[Thread, Sequence[Task]]]:
    """Lock the thread and those of its tasks that are unfinished or still hold a lease, oldest first."""
    with short_transaction(), db.batch(), locked_in_batch(thread_id) as locked:
        yield locked


@contextmanager
def locked_in_batch(thread_id: UUID) -> Iterator[tuple[Thread, Sequence[Task]]]:
    """As `lock_thread`, for a caller that has begun a short transaction and a batch."""
    thread = lock_thread_row(thread_id)
    if thread is None or not (found := _has_active_tasks.rows(thread=thread_id)):
        raise no_such_thread(thread_id)
    if not found[0][0]:
        yield thread, []
        return
    active = Task.objects.filter(deleting.ACTIVE_TASK, thread=thread).order_by("number")
    with lock_tasks(active, MAX_OPEN_RUNS, skip_locked=False) as tasks:
        yield thread, tasks


@transaction.atomic
def label_thread(caller: Caller, served: ServerThread, metadata: dict[str, Any]) -> None:
    caller.require_owner(served.thread)
    add_labels(served.pk, metadata)


def add_labels(thread_id: UUID, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return all of the thread's."""
    if (served := _lock_labels.first(thread=thread_id)) is None:
        return {}
    served.metadata, served.updated_at = parse_part("metadata", served.metadata | metadata), clock.now()
    db.update(served, ["metadata", "updated_at"])
    return served.metadata


def copy_thread(caller: Caller, thread_id: UUID) -> ServerThread:
    """The copy has the state and its history, and no runs."""
    with lock_thread(thread_id) as (thread, tasks):
        caller.require_owner(thread)
        source = ServerThread.objects.get(pk=thread_id)
        copy = Thread.objects.create(
            agent_id=thread.agent_id,
            requester=caller.account,
            user=thread.user,
            created_at=clock.now(),
        )
        kept = ("metadata", "last_status", "values", "interrupts", "error", "unconfirmed")
        served = ServerThread.objects.create(
            thread=copy,
            # What a task of the original has yet to do will be missing from the copy.
            rewound=sorted({*source.rewound, *(str(task.pk) for task in tasks)}),
            **{name: getattr(source, name) for name in kept},
        )
        copy_checkpoints(thread_id, copy.pk)
        link_attachments(attachments_of(thread=thread_id), thread_id=copy.pk)
        audit("thread.copied", copy, actor=caller.account, origin=thread_id)
    return served


def delete_thread(caller: Caller, thread_id: UUID) -> None:
    """It is gone for clients at once. Its tasks stay, without their content, and so does the audit log."""
    with lock_thread(thread_id) as (thread, tasks):
        if not caller.can(Verb.CONFIGURE):
            caller.require_owner(thread)
        for task in tasks:
            if not task.ended:
                stop = Stop(Status.CANCELLED, Reason.INTERRUPTED, because("thread_deleted"))
                set_status(task, stop, by=caller.account.username)
        ServerThread.objects.filter(pk=thread_id).update(deleted=True)
        audit("thread.deleted", thread, actor=caller.account, end_user=caller.end_user)
    for cron in Schedule.objects.filter(client__thread_id=str(thread_id)):
        audit("schedule.removed", cron, actor=caller.account)
        cron.delete()
    _delete_content(thread_id)


def finish_deletions() -> None:
    process_each(THREADS_TO_DELETE.values_list("pk", flat=True), _delete_content)


def _delete_content(thread_id: UUID) -> None:
    """It waits for an action that is under way, or in doubt. Replays and forks that have ended lose theirs too."""
    with short_unless_nested():
        threads = deleting.lock_threads(deleting.with_reruns({thread_id}))
        tasks = Task.objects.filter(thread__in=threads)
        in_doubt = Approval.objects.pending().filter(task__in=tasks).values("task")
        busy = tasks.filter(deleting.ACTIVE_TASK) | tasks.filter(pk__in=in_doubt)
        threads -= set(busy.values_list("thread", flat=True))
        if thread_id not in threads or not THREADS_TO_DELETE.filter(pk=thread_id).exists():
            return
        retention.prune_on_request(threads)
        Thread.objects.filter(pk=thread_id, tasks=None).delete()


def go_on_from(thread_id: UUID, address: dict[str, Any], *, repeats_step: bool) -> None:
    """Check the checkpoint that a run or an update starts from. An empty address names the newest."""
    if address and "checkpoint_id" not in address:
        raise Invalid("`checkpoint` needs a `checkpoint_id`.")
    if address and not checkpoints.exists(thread_id, address["checkpoint_id"]):
        raise NotFound(f"The thread has no checkpoint {address['checkpoint_id']}.")
    if address or repeats_step:
        start = checkpoints.top_level_id(address) if address else checkpoints.newest(thread_id)
        note_start_from(thread_id, start, repeats_step=repeats_step)
