"""Accepting a new task."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet, Subquery
from django.utils.translation import gettext as _

from console import db
from console.actions.audit import audit
from console.actions.tasks import quotas
from console.actions.tasks.attachments import attach_files
from console.actions.tasks.inputs import as_title, client_input, graph_input_for, title_with_files
from console.actions.tasks.settings import check_context, require_may_set
from console.actions.tasks.transactions import lock_tasks, save_events, set_status
from console.db import clock
from console.db.settings_cache import Mark
from console.errors import Conflict, Invalid
from console.models import Agent, ServerThread, Task, Thread
from console.models.level import level_in_force
from console.models.task_settings import columns_for
from console.notifications.actions.webhook_hosts import host_for
from console.policy.attachments import detach_files
from console.policy.clients import Client, default_client
from console.policy.levels import Level
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.roles import Verb
from console.policy.task_settings import Settings, check_end_user, graph_keys, masked, parse_settings
from console.protocol.attachments import PREFIX
from console.protocol.causes import because
from console.protocol.values import digest, sanitize_value
from console.queries.access import Actor, require
from console.queries.agents import find_agent
from console.queries.pruned import require_history
from console.queries.references import require_not_archived
from console.releases.actions.traffic import version_for
from console.server.actions.progress import SUPERSEDED, follow_task, open_questions, open_run
from console.vault import UnreadableSecret

_MANUAL_AT_L1 = Stop(Status.MANUAL, Reason.LEVEL_OFF, because("level_was_l1"))

_lock_thread = db.Prepared(lambda *, thread: Thread.objects.select_for_update(no_key=True).filter(pk=thread))
_last_task = db.Prepared(
    lambda *, thread: Task.objects.filter(thread=thread).order_by("-number").values_list("number", "mode")[:1]
)
_level_in_force = db.cached_setting(level_in_force)
_QUEUE = Task.objects.filter(status=Status.QUEUED, background=False).values_list("turn")


@db.Prepared
def _lock_user(*, user: db.Param) -> QuerySet[User, Any]:
    """In a subquery, so that the mark is read after any wait for the lock."""
    locked = User.objects.select_for_update(no_key=True).filter(pk=user)
    return User.objects.filter(pk__in=locked).values_list(Mark())


@db.Prepared
def _turns(scope: quotas.Scope, *, requester: db.Param, user: db.Param) -> QuerySet[User, Any]:
    """The requester's last, and the first of all."""
    own = _QUEUE.filter(quotas.tasks_in(scope, requester, user)).order_by("-turn")
    return User.objects.filter(pk=requester).values_list(
        Subquery(own[:1]), Subquery(_QUEUE.order_by("turn")[:1])
    )


def add_task(
    agent_name: str,
    input: Any,
    *,
    actor: User,
    thread_id: UUID | None = None,
    idempotency_key: str = "",
    mode: str = Task.Mode.LIVE,
    webhook: str = "",
    user: str | None = None,
    settings: Mapping[str, Any] | None = None,
    set_by: Actor | None = None,
    client: Client | None = None,
    auth_user: dict[str, Any] | None = None,
    delay: float = 0,
) -> Task:
    """`settings` may have `context`, `config` and `metadata`. Without `user`, a thread keeps its end user.

    `set_by` has chosen the end user and the settings, if `actor` has not. With `client`, the caller opens the run.
    Call it in a batch, or else call `submit_task`.
    """
    require(actor, Verb.SUBMIT)
    check_mode(mode)
    if user is not None:
        check_end_user(user)
    columns = columns_for(settings := parse_settings(settings or {}), auth_user)
    lock_requester(actor)
    # Of the masked settings, since a short password can be guessed from its digest.
    for_whom = [user, masked(settings)] if user or settings else []
    request_digest = digest(agent_name, input, thread_id, mode, webhook, *for_whom)
    if idempotency_key and (first := actor.tasks.filter(idempotency_key=idempotency_key).first()):
        if first.request_digest != request_digest or _has_other_secrets(first, settings):
            raise Conflict("This Idempotency-Key was already used with another body.")
        return first

    agent = find_agent(agent_name)
    thread, number = _resolve_thread(agent, actor, thread_id, mode, user)
    require_may_set(set_by or actor, agent, thread.user, graph_keys(settings))
    quotas.check_submission_rate(actor, thread.user)
    check_runnable(agent)
    if webhook and mode != Task.Mode.LIVE:
        raise Invalid(_("A shadow task sends nothing, so it takes no webhook."), field="webhook")
    if webhook:
        host_for(webhook)
    input = sanitize_value(input)
    graph_input, title = client_input(input, client) if client else graph_input_for(agent, input)
    graph_input, contents = detach_files(graph_input)
    if contents or PREFIX in title:
        title = title_with_files(graph_input)
    check_context(agent, version := version_for(agent, thread), settings)
    joins_client = thread_id and not client and _is_served(thread, mode)
    if joins_client:
        client = default_client(agent.name)
        _supersede_question(thread, actor)
    task = Task(
        id=UUID(client["run_id"]) if client else uuid4(),
        client=client,
        agent=agent,
        thread=thread,
        number=number,
        requester=actor,
        mode=mode,
        version=version,
        user=thread.user,
        input=graph_input,
        title=as_title(title),
        idempotency_key=idempotency_key,
        request_digest=request_digest,
        webhook=webhook,
        **columns,
    )
    enqueue_new_task(task, by=actor.username, delay=delay)
    if thread_id is None:
        db.insert(thread)  # Only now, since a query might send it by itself.
    attach_files(thread, graph_input, contents)
    if joins_client:
        open_run(task, metadata=task.metadata, options={"has_input": True})
        follow_task(task)
    audit("task.submitted", task, actor=actor, mode=mode)
    return task


submit_task = transaction.atomic(db.batch()(add_task))


@db.once_per_batch
def lock_requester(actor: User) -> None:
    """Serializes one user's submissions, which prevents races on the key, the thread and the queue."""
    for (mark,) in _lock_user.rows(user=actor.pk):
        db.keep_settings(mark)


def _supersede_question(thread: Thread, actor: User) -> None:
    """As a client's own next run does. Or else the thread would be busy, and its client could not answer."""
    stopped = thread.tasks.filter(status__in=(Status.WAITING, Status.HELD))
    with lock_tasks(stopped, 1, skip_locked=False) as tasks:
        for task in filter(open_questions, tasks):
            set_status(task, SUPERSEDED, by=actor.username)


def _is_served(thread: Thread, mode: str) -> bool:
    """Whether a client of the server API has made the thread, and so expects a run for each task."""
    deleted = ServerThread.objects.filter(pk=thread.pk).values_list("deleted", flat=True).first()
    if deleted or (deleted is not None and mode != Task.Mode.LIVE):
        raise Invalid(_("That thread has been deleted, or takes only live tasks."), field="thread")
    return deleted is not None


def _has_other_secrets(first: Task, settings: Settings) -> bool:
    with suppress(UnreadableSecret):
        return bool(first.sealed_settings) and first.unmasked_settings() != settings
    return False


def enqueue_new_task(task: Task, *, by: str, delay: float = 0) -> None:
    """Store a new task, and queue it."""
    task.created_at = clock.now()
    task.not_before = task.created_at + timedelta(seconds=delay)
    task.turn = _next_turn(task)
    is_manual = task.live and task.origin_id is None and _level_in_force(task.agent) == Level.L1
    stop = _MANUAL_AT_L1 if is_manual else quotas.delay_if_over_quota(task, starting=False)
    set_status(task, stop or Stop(Status.QUEUED), by=by)
    db.insert(task)
    save_events(task)


def check_mode(mode: str) -> None:
    if mode not in (Task.Mode.LIVE, Task.Mode.SHADOW):
        raise Invalid(_("The mode must be live or shadow."), field="mode")


def check_runnable(agent: Agent) -> None:
    require_not_archived(agent)
    if agent.load_error:
        cause = agent.load_error_summary
        raise Invalid(
            _("The agent “%(agent)s” cannot run: %(cause)s") % {"agent": agent, "cause": cause}, field="agent"
        )


def _resolve_thread(
    agent: Agent, actor: User, thread_id: UUID | None, mode: str, user: str | None
) -> tuple[Thread, int]:
    """Return the thread, locked, and its next task's number."""
    if thread_id is None:
        return Thread(agent=agent, requester=actor, user=user or "", created_at=clock.now()), 1
    thread = lock_thread_row(thread_id)
    if thread is None or thread.requester_id != actor.pk:
        raise Invalid(
            _("You have no thread %(thread_id)s. Leave it out to start a new one.")
            % {"thread_id": thread_id},
            field="thread",
        )
    if thread.agent_id not in (None, agent.pk):
        raise Invalid(
            _("That thread belongs to the agent “%(agent)s”.") % {"agent": thread.agent}, field="thread"
        )
    if user not in (None, thread.user):
        raise Invalid(
            _("That thread belongs to another user. Leave it out to start a new one."), field="thread"
        )
    require_history(thread)
    # A shadow task's stub results must never become part of a live conversation.
    last, other = _last_task.row(thread=thread_id) or (0, mode)
    if other != mode:
        raise Invalid(
            _("That thread holds %(other)s tasks, so it takes no %(mode)s one.")
            % {"other": other, "mode": mode},
            field="thread",
        )
    if thread.agent_id is None:
        thread.agent = agent
        db.update(thread, ["agent_id"])
    return thread, last + 1


@db.once_per_batch
def lock_thread_row(thread_id: UUID) -> Thread | None:
    return _lock_thread.first(thread=thread_id)


def _next_turn(task: Task) -> int:
    """Round robin: each of a user's tasks takes a later turn, so that a burst starves nobody."""
    scope = quotas.Scope.END_USER if task.charged_user else quotas.Scope.OWN
    ((own, first),) = _turns.rows(scope, requester=task.requester_id, user=task.user)
    return (first or 0) if own is None else own + 1
