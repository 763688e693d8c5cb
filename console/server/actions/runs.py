"""Starting and cancelling a client's runs.

A run that only answers the thread's open question goes on with the task that asked. Any other is a new task.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction

from console import db
from console.actions.audit import audit
from console.actions.tasks.settings import check_context
from console.actions.tasks.submissions import add_task, lock_requester
from console.actions.tasks.transactions import set_status
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import Conflict, Invalid, TooManyRequests
from console.models import Agent, Approval, Call, ServerRun, ServerThread, Task, Thread
from console.models.task_settings import columns_for
from console.notifications.actions.webhook_hosts import host_for
from console.policy.clients import Client
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.policy.task_settings import Settings, masked
from console.protocol.causes import because
from console.protocol.clients import Nodes
from console.protocol.values import to_masked_json
from console.queries.access import SYSTEM, require
from console.server import rules
from console.server.actions import progress
from console.server.actions.answers import NoSuchInterrupt, answer_questions
from console.server.actions.threads import (
    MAX_OPEN_RUNS,
    add_labels,
    go_on_from,
    lock_thread,
    locked_in_batch,
    require_same_graph,
)
from console.server.queries import checkpoints
from console.server.queries.access import Caller


@dataclass(frozen=True)
class RunRequest:
    agent: Agent
    assistant_id: UUID
    settings: Settings  # The caller's right to set them has been checked.
    id: UUID = field(default_factory=uuid4)
    input: Any = None
    resume: Any = None
    command: dict[str, Any] = field(default_factory=dict)  # `update` and `goto`.
    checkpoint: dict[str, Any] = field(default_factory=dict)
    stream_modes: list[str] = field(default_factory=list)
    subgraphs: bool = False
    interrupt_before: Nodes = field(default_factory=list)
    interrupt_after: Nodes = field(default_factory=list)
    multitask_strategy: str = "enqueue"
    after_seconds: float = 0
    webhook: str = ""

    @property
    def resumes(self) -> bool:
        return self.resume is not None

    @property
    def has_input(self) -> bool:
        """As on LangGraph's server, a command takes the input's place."""
        return self.input is not None and not (self.resumes or self.command)

    def as_client(self) -> Client:
        return Client(
            run_id=str(self.id),
            assistant_id=str(self.assistant_id),
            stream_modes=self.stream_modes,
            subgraphs=self.subgraphs,
            interrupt_before=self.interrupt_before,
            interrupt_after=self.interrupt_after,
        )


@short_transaction()
@db.batch()
def start_run(caller: Caller, thread_id: UUID, request: RunRequest) -> ServerRun:
    require(caller.account, Verb.SUBMIT)
    if request.command or request.interrupt_before or request.interrupt_after:
        caller.require_may_answer(request.agent)  # A run's own breakpoints replace the graph's.
    if request.webhook:
        host_for(request.webhook)
    request = replace(request, checkpoint=checkpoints.with_stored_namespace(thread_id, request.checkpoint))
    lock_requester(caller.account)
    with locked_in_batch(thread_id) as (thread, tasks):
        require_same_graph(thread, request.agent)
        newest = checkpoints.newest(thread_id)
        at_newest = not request.checkpoint or request.checkpoint["checkpoint_id"] == newest
        questions = progress.open_questions(tasks[0]) if tasks else []
        if at_newest and _only_answers(request, questions):
            return _resume(caller, thread, tasks[0], questions, request)
        caller.require_owner(thread)
        busy = tasks[1:] if questions else tasks
        client = _starting_point(caller, thread, request, busy, at_newest=at_newest)
        client["has_state"] = bool(newest)
        _make_way(caller, busy, request.multitask_strategy)
        if questions:
            client["subgraph_numbers"] = progress.client_of(tasks[0]).get("subgraph_numbers", {})
            set_status(tasks[0], progress.SUPERSEDED, by=caller.account.username)
    go_on_from(thread_id, request.checkpoint, repeats_step=not request.has_input)
    task = _submit(caller, thread, request, client)
    if questions and at_newest and not request.has_input:
        _copy_answers(tasks[0], task)
    return _open_run(task, request, task.metadata)


def _only_answers(request: RunRequest, questions: list[Approval]) -> bool:
    if not questions or request.has_input or request.command:
        return False
    return request.resumes or all(approval.shape == Shape.BREAKPOINT for approval in questions)


def _resume(
    caller: Caller, thread: Thread, task: Task, questions: list[Approval], request: RunRequest
) -> ServerRun:
    if caller.owns(thread):
        settings = rules.merged(task.unmasked_settings(), request.settings)
        check_context(task.agent, task.version, settings)
        for name, value in columns_for(settings, caller.user or None).items():
            setattr(task, name, value)
    progress.client_of(task).update(request.as_client())
    task.not_before = max(task.not_before, clock.now() + timedelta(seconds=request.after_seconds))
    answer_questions(task, questions, request.resume, caller)
    return _open_run(task, request, task.metadata | masked(request.settings).get("metadata", {}))


def _starting_point(
    caller: Caller, thread: Thread, request: RunRequest, busy: Sequence[Task], *, at_newest: bool
) -> Client:
    client = request.as_client()
    client["has_input"], client["checkpoint"] = request.has_input, request.checkpoint
    if request.command:
        client["command"] = request.command
    if not request.has_input and caller.may_answer(request.agent):
        client["passes_breakpoints"] = True
    if request.resumes:
        start = checkpoints.top_level_id(request.checkpoint)
        if any(not task.ended for task in busy) or (
            not at_newest and checkpoints.has_child(thread.pk, start)
        ):
            raise NoSuchInterrupt("The thread has no open interrupt. It may have been answered already.")
        caller.require_may_answer(request.agent)
        last = thread.tasks.order_by("number").values_list("status", "stop_reason").last()
        if at_newest and last and last[0] == Status.CANCELLED and last[1] != Reason.INTERRUPTED:
            raise NoSuchInterrupt("The thread's task was rejected or cancelled in the console.")
        known = (
            ServerThread.objects.values_list("interrupts", flat=True).get(pk=thread.pk) if at_newest else {}
        )
        client["questions"] = [each["value"] for listed in known.values() for each in listed]
        client["resume"] = request.resume
        if len(known) > 1 and not rules.is_resume_map(request.resume):
            raise Invalid("There are several open interrupts. Give `resume` as an object, by their ids.")
    return client


def _make_way(caller: Caller, tasks: Sequence[Task], strategy: str) -> None:
    unfinished = [task for task in tasks if not task.ended]
    if unfinished and strategy == "reject":
        raise Conflict(
            "The thread is already running a task. Wait for it, or use another multitask strategy."
        )
    if strategy in ("interrupt", "rollback"):
        for task in unfinished:
            _cancel(caller, task, rollback=strategy == "rollback")
    elif len(tasks) >= MAX_OPEN_RUNS - 1:
        raise TooManyRequests(f"A thread may have {MAX_OPEN_RUNS:,} runs waiting.", retry_after=60)


def _submit(caller: Caller, thread: Thread, request: RunRequest, client: Client) -> Task:
    labels = add_labels(
        thread.pk, {"graph_id": request.agent.name, "assistant_id": str(request.assistant_id)}
    )
    return add_task(
        request.agent.name,
        request.input if request.has_input else {},
        actor=caller.account,
        thread_id=thread.pk,
        settings=rules.merged(rules.settings_from({}, None, labels), request.settings),
        set_by=SYSTEM,
        client=client,
        auth_user=caller.user,
        delay=request.after_seconds,
    )


def _copy_answers(old: Task, new: Task) -> None:
    """The step that was interrupted runs again, and may have had other questions answered before."""
    for call in old.calls.filter(kind=Call.Kind.QUESTION, status=Call.Status.ANSWERED).exclude(place=""):
        if call.name != Shape.BREAKPOINT:
            call.pk, call.task, call._state.adding = None, new, True
            call.save()


def _open_run(task: Task, request: RunRequest, metadata: dict[str, Any]) -> ServerRun:
    command = request.command | ({"resume": request.resume} if request.resumes else {})
    options = {
        "has_input": request.has_input,
        "command": to_masked_json(command) or None,
        "multitask_strategy": request.multitask_strategy,
    }
    run = progress.open_run(task, metadata=metadata, options=options, webhook=request.webhook)
    if task.status != Status.QUEUED or task.stop_reason:
        progress.follow_task(task)
    return run


def cancel_runs(caller: Caller, thread_id: UUID, run_ids: Sequence[UUID], *, rollback: bool) -> int:
    """Return how many of them were open."""
    with lock_thread(thread_id) as (thread, tasks):
        require(caller.account, Verb.SUBMIT if caller.owns(thread) else Verb.STEER)
        runs = ServerRun.objects.filter(thread=thread_id, pk__in=run_ids, status__in=ServerRun.OPEN)
        chosen = set(runs.values_list("task", flat=True))
        for task in tasks:
            if task.pk in chosen and not task.ended:
                _cancel(caller, task, rollback=rollback)
    return len(chosen)


def _cancel(caller: Caller, task: Task, *, rollback: bool) -> None:
    """An action that is under way finishes and is recorded, as after any cancel."""
    client = progress.client_of(task)
    # Or else a rollback would undo an operator's answer, and offer its question again.
    client["rolled_back"] = rollback = rollback and client["run_id"] != client.get("run_opened_here")
    cause = because("client_rolled_back" if rollback else "client_stopped")
    set_status(task, Stop(Status.CANCELLED, Reason.INTERRUPTED, cause), by=caller.account.username)
    audit("task.cancelled", task, actor=caller.account, rollback=rollback)


@transaction.atomic
def delete_run(caller: Caller, run: ServerRun) -> None:
    """Only clients no longer see it. The task stays, and so does what it wrote to the thread."""
    caller.require_owner(run.thread.thread)
    if run.is_open:
        raise Conflict("This run has not ended. Cancel it first.")
    ServerRun.objects.filter(pk=run.pk).update(hidden=True)
    progress.delete_streams([run.pk])
    audit("run.deleted", run.task, actor=caller.account, run=run.pk)
