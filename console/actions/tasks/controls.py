"""What people do to a task after it is accepted."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import pgettext_lazy

from console.actions.approvals.approval_requests import IN_DOUBT_DECISIONS
from console.actions.audit import audit
from console.actions.tasks.transactions import lock_task, set_status
from console.errors import Conflict, Invalid
from console.models import Call, Task
from console.models.level import level_in_force
from console.policy.levels import Level
from console.policy.lifecycle import UNFINISHED, Reason, Status, Stop
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.protocol.causes import because
from console.protocol.keys import RAISED_POSITION
from console.protocol.values import sanitize_text
from console.queries import repeated_actions
from console.queries.access import Actor, can, require, tasks_for
from console.queries.pruned import require_not_pruned
from console.queries.references import require_not_archived

_CLIENT_PRECISION = timedelta(milliseconds=1)  # JavaScript's dates keep no more.
_PAST_TENSE = {
    "cancelled": pgettext_lazy("cannot be", "cancelled"),
    "paused": pgettext_lazy("cannot be", "paused"),
    "resumed": pgettext_lazy("cannot be", "resumed"),
    "completed": pgettext_lazy("cannot be", "completed"),
    "handed_back": pgettext_lazy("cannot be", "handed back"),
    "retried": pgettext_lazy("cannot be", "retried"),
}


def cancel_task(task_id: UUID, *, actor: Actor) -> Task:
    """An action that is already under way finishes and is recorded; nothing else starts."""
    own = (
        can(actor, Verb.SUBMIT)
        and Task.objects.filter(pk=task_id, requester__username=actor.username).exists()
    )
    with _task_command(task_id, actor, "cancelled", UNFINISHED, Verb.SUBMIT if own else Verb.STEER) as task:
        set_status(
            task,
            Stop(Status.CANCELLED, Reason.CANCELLED, because("cancelled", by=actor.username)),
            by=actor.username,
        )
    return task


def pause_task(task_id: UUID, *, actor: Actor) -> Task:
    with _task_command(
        task_id, actor, "paused", (Status.QUEUED, Status.RUNNING, Status.WAITING, Status.HELD)
    ) as task:
        set_status(
            task, Stop(Status.HELD, Reason.PAUSED, because("paused", by=actor.username)), by=actor.username
        )
    return task


def resume_task(task_id: UUID, *, actor: Actor) -> Task:
    with _task_command(task_id, actor, "resumed", (Status.HELD,)) as task:
        _require_level_above_l1(task)
        set_status(task, Stop(Status.QUEUED), by=actor.username)
    return task


def complete_task(task_id: UUID, answer: str, *, actor: Actor) -> Task:
    """End a manual task with a person's answer."""
    with _task_command(task_id, actor, "completed", (Status.MANUAL,)) as task:
        if not answer.strip():
            raise Invalid(_("The answer is empty."), field="answer")
        task.answer, task.answered_by = sanitize_text(answer), actor.username
        set_status(task, Stop(Status.SUCCEEDED), by=actor.username, answer=answer)
    return task


def hand_back_task(task_id: UUID, *, actor: Actor) -> Task:
    """Queue a manual task for its agent."""
    with _task_command(task_id, actor, "handed_back", (Status.MANUAL,)) as task:
        _require_level_above_l1(task)
        task.calls.filter(kind=Call.Kind.QUESTION, name=Shape.HAND_OVER, status=Call.Status.ASKED).update(
            status=Call.Status.ANSWERED, value={"type": "hand_back", "by": actor.username}
        )
        _reset_loop_guard_and_queue(task, actor)
    return task


def retry_task(task_id: UUID, *, actor: Actor, ended_at: datetime | None = None) -> Task:
    """Continue a failed task from where it stopped. Its work is not repeated, nor its budget renewed.

    `ended_at` is the time of the failure that the actor saw. A later one is not retried.
    """
    with _task_command(task_id, actor, "retried", (Status.FAILED,)) as task:
        if ended_at and task.ended_at and task.ended_at - ended_at >= _CLIENT_PRECISION:
            raise Conflict(_("This task was retried in the meantime, and has failed again."))
        require_not_pruned(task)
        require_not_archived(task.agent)
        later = Task.objects.filter(thread=task.thread_id, number__gt=task.number).select_for_update(
            no_key=True
        )
        if any(later.values_list("started_at", flat=True)):
            raise Conflict(_("This task cannot be retried, because a later task of its thread has run."))
        if str(task.pk) in repeated_actions.rewound_tasks(task):
            raise Conflict(
                _("This task cannot be retried, because a client has changed its thread's state since.")
            )
        # Failing cancelled its approvals, so they are requested again.
        for call in task.calls.filter(status=Call.Status.ASKED):
            if call.kind == Call.Kind.QUESTION:
                call.approvals.update(covers="")
                call.key, call.place = str(call.pk), ""
            call.status = Call.Status.NEW
            call.save()
        raised = task.calls.filter(name=Shape.BREAKPOINT, position__gte=RAISED_POSITION, value__isnull=True)
        raised.invalidate()  # Going on without an edit did not help.
        task.approvals.pending().update(decisions=IN_DOUBT_DECISIONS)
        task.grants.filter(whole_thread=False).delete()  # They ended with the task.
        task.output, task.answer = None, ""
        task.note_progress()
        _reset_loop_guard_and_queue(task, actor)
    return task


def _reset_loop_guard_and_queue(task: Task, actor: Actor) -> None:
    task.loop_floor = task.calls.values_list("pk", flat=True).last() or 0
    set_status(task, Stop(Status.QUEUED), by=actor.username)


@contextmanager
def _task_command(
    task_id: UUID, actor: Actor, action: str, statuses: tuple[Status, ...], verb: Verb = Verb.STEER
) -> Iterator[Task]:
    with lock_task(tasks_for(actor).filter(pk=task_id)) as task:
        require(actor, verb)
        if task.status not in statuses:
            names = {"done": _PAST_TENSE[action], "status": Status(task.status).label.lower()}
            raise Conflict(_("This task cannot be %(done)s: its status is %(status)s.") % names)
        yield task
        audit(f"task.{action}", task, actor=actor)


def _require_level_above_l1(task: Task) -> None:
    if level_in_force(task.agent) == Level.L1 and not task.is_replay:
        raise Conflict(
            _("The level of “%(agent)s” is L1, so it takes no work. Raise the level first.")
            % {"agent": task.agent}
        )
