"""Giving up a run that was kept alive while its task waited. The ledger then carries the resume."""

from django.db.models import QuerySet

from console.actions import wakeups
from console.actions.approvals.approval_requests import STOPPED_PARTWAY, mark_unfinished_in_doubt
from console.actions.tasks.transactions import (
    detail_of,
    has_pending_approvals,
    lock_tasks,
    record_event,
    set_status,
)
from console.models import Task, Worker
from console.policy.lifecycle import WAIT, Status
from console.protocol.causes import Cause, because

BATCH_SIZE = 32
WORKER_STOPPED = because("worker_stopped")
KEPT = Task.objects.filter(kept=True, lease_until=None).order_by()
ORPHANS = KEPT.exclude(worker__in=Worker.objects.alive().values("name"))


def let_go(task: Task, why: Cause) -> None:
    """Takes a locked task."""
    task.kept = False
    if not task.ended:
        record_event(task, "run.let_go", **detail_of(why))
        wakeups.console_changed()  # Its cards may now have a lost session to mention.
    mark_unfinished_in_doubt(task, STOPPED_PARTWAY)
    if task.status == Status.QUEUED and has_pending_approvals(task):
        set_status(task, WAIT)
    elif task.status == Status.QUEUED:
        wakeups.wake_workers(task.pk)


def let_go_of(tasks: QuerySet[Task], why: Cause) -> None:
    """Skip any that is locked or has been claimed."""
    while True:
        with lock_tasks(KEPT & tasks, BATCH_SIZE, skip_locked=True) as locked:
            for task in locked:
                let_go(task, why)
        if len(locked) < BATCH_SIZE:
            return


def let_go_of_orphans() -> None:
    let_go_of(ORPHANS, WORKER_STOPPED)
