"""Running a task again, in a thread of its own, so that the original never changes."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.audit import Erasable, audit
from console.actions.tasks import quotas
from console.actions.tasks.attachments import attachments_of, link_attachments
from console.actions.tasks.edited_previews import checked_previews
from console.actions.tasks.inputs import title_of
from console.actions.tasks.state_updates import checked_update
from console.actions.tasks.submissions import check_mode, check_runnable, enqueue_new_task
from console.db import clock
from console.errors import Conflict, Invalid, NotFound
from console.models import Task, Thread
from console.policy import edits
from console.policy.roles import Verb
from console.protocol.values import sanitize_value
from console.queries.access import require, tasks_for
from console.queries.pruned import lock_unpruned_task


@transaction.atomic
def replay_task(task_id: UUID, *, actor: User) -> Task:
    """Run today's code on the task's recorded results. It spends nothing and performs nothing."""
    origin = _load_origin(task_id, actor)
    if origin.is_replay and origin.origin:
        lock_unpruned_task(origin := origin.origin)
    task = clone_task(origin, actor, Task.Mode.REPLAY)
    enqueue_new_task(task, by=actor.username)
    audit("task.replayed", task, actor=actor, origin=origin.pk)
    return task


@transaction.atomic
def fork_task(
    task_id: UUID,
    seq: int,
    *,
    actor: User,
    state_in: Callable[[Task, str], dict[str, Any] | None],
    state: Any = None,
    mode: str = Task.Mode.SHADOW,
) -> Task:
    """Continue from the start of the top-level step that has the event `seq`.

    `state_in` reads a checkpoint.
    """
    origin = _load_origin(task_id, actor)
    check_mode(mode)
    if mode == Task.Mode.LIVE and not origin.live:
        raise Invalid(
            _("A %(mode)s task can be forked only in shadow. Fork the live one.") % {"mode": origin.mode},
            field="mode",
        )
    task = clone_task(origin, actor, mode)
    checkpoint, previous_nodes = fork_point(origin, seq)
    task.origin_seq, task.state_edit, task.edit_as_node, task.earlier_edits = seq, None, "", []
    keys, reducers = origin.agent.outline.get("state"), origin.agent.outline.get("reducers", {})
    if state is not None and state != {}:
        if not keys:
            raise Invalid(
                _("“%(agent)s” keeps no state that can be edited.") % {"agent": origin.agent}, field="state"
            )
        before = state_in(origin, checkpoint) or {}
        given = checked_previews(sanitize_value(state), lambda: before, field="state")
        task.state_edit = edit = checked_update(origin, given, keys, reducers, field="state")
        task.input = edits.edited_input(origin.input, before, edit, reducers)
        task.title = title_of(task.input) if task.input != origin.input else origin.title
    if checkpoint == origin.checkpoint and origin.state_edit:
        # The origin's own edit is not part of the checkpoint that it started from.
        merged_again = reducers.keys() & (task.state_edit or {}).keys()
        reapplied = [[key, update] for key, update in origin.state_edit.items() if key in merged_again]
        task.earlier_edits = [*origin.earlier_edits, *reapplied]
        task.state_edit = origin.state_edit | (task.state_edit or {})
    elif (
        task.state_edit
        and len(previous_nodes) == 1
        and previous_nodes <= set(origin.agent.outline["routers"])
    ):
        (task.edit_as_node,) = previous_nodes
    task.checkpoint = checkpoint
    enqueue_new_task(task, by=actor.username)
    edited = Erasable({"state": task.state_edit}, task=task.pk)
    audit("task.forked", task, edited, actor=actor, origin=origin.pk, seq=seq, mode=mode)
    return task


def clone_task(origin: Task, requester: User, mode: str) -> Task:
    """Return an unsaved task that starts exactly as `origin` did."""
    thread = Thread.objects.create(
        agent=origin.agent, requester=requester, user=origin.user, created_at=clock.now()
    )
    link_attachments(attachments_of(thread=origin.thread_id), thread_id=thread.pk)
    return Task(
        agent=origin.agent,
        thread=thread,
        number=1,
        requester=requester,
        mode=mode,
        version=origin.version,
        graph=origin.graph,
        user=origin.user,
        input=origin.input,
        title=origin.title,
        origin=origin,
        checkpoint=origin.checkpoint,
        state_edit=origin.state_edit,
        earlier_edits=origin.earlier_edits,
        edit_as_node=origin.edit_as_node,
        allowances=origin.allowances,
        extensions=origin.extensions,
        **origin.settings_columns(),
    )


def _load_origin(task_id: UUID, actor: User) -> Task:
    origin = tasks_for(actor).select_related("agent").filter(pk=task_id).first()
    if origin is None:
        raise NotFound(_("There is no such task."))
    require(actor, Verb.STEER)
    quotas.check_submission_rate(actor)
    check_runnable(origin.agent)
    lock_unpruned_task(origin)
    if not origin.checkpoint or not origin.steps:
        raise Conflict(_("This task has no recorded steps to replay."))
    return origin


def fork_point(origin: Task, seq: int) -> tuple[str, set[str]]:
    """Return the step's checkpoint, and the nodes of the step before it."""
    if not 1 <= seq <= origin.last_seq:
        raise Invalid(
            _("The task's events are numbered from 1 to %(last_seq)s.") % {"last_seq": origin.last_seq},
            field="seq",
        )
    nodes: dict[str, set[str]] = {}  # By checkpoint, in order.
    for at, data in origin.events.filter(kind="node.started").values_list("seq", "data").iterator():
        if at > seq and nodes:
            break
        if len(data["path"]) == 1:
            nodes.setdefault(data["checkpoint"], set()).add(data["node"])
    if not nodes:
        raise Conflict(_("This task has no recorded steps to replay."))
    first = {"__start__"} if origin.origin_seq is None else set()
    return [*nodes][-1], [first, *nodes.values()][-2]
