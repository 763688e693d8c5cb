"""Reads and updates a thread's state. Only the graph's own code can, so a runner is asked."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from django.db import connection

from console.actions.audit import audit
from console.actions.periodic_jobs import process_each
from console.actions.tasks.outputs import store_history
from console.actions.tasks.transactions import lock_task, set_status
from console.db import clock
from console.errors import Conflict, Invalid, Refused
from console.models import Agent, ServerRun, ServerThread, Task, Thread
from console.policy.lifecycle import Status
from console.protocol.clients import Topic
from console.protocol.messages import Answer, Inquiry
from console.protocol.task_context import TaskSettings
from console.protocol.values import as_list, sanitize_value
from console.queries.task_settings import secrets_in_thread, settings_of
from console.server.actions import progress
from console.server.actions.threads import add_labels, go_on_from, lock_thread
from console.server.queries import checkpoints
from console.server.queries.access import Caller
from console.server.queries.assistants import find_graph
from console.worker.inquiries import ask
from console.worker.storage.checkpoints import CheckpointWrites

logger = logging.getLogger(__name__)

UNSENT_REPLIES = ServerRun.objects.filter(
    status__in=ServerRun.OPEN, task__status=Status.SUCCEEDED, task__answered_by__gt=""
)
_NO_STATE: dict[str, Any] = {"values": {}, "next": [], "tasks": [], "interrupts": []} | dict.fromkeys(
    ("metadata", "created_at", "checkpoint", "parent_checkpoint", "checkpoint_id", "parent_checkpoint_id")
)
_BUSY = "The thread has a run that has not ended. Wait for it, or cancel it."


def ask_agent(agent: Agent, topic: Topic, settings: TaskSettings | None = None, **arguments: Any) -> Any:
    return ask(replace(_inquiry(agent, topic, arguments), settings=settings or TaskSettings())).value


def _inquiry(agent: Agent, topic: Topic, arguments: dict[str, Any], last: Task | None = None) -> Inquiry:
    version = (last and last.version) or agent.version
    graph, definition = (version.graph, version.definition) if version else (agent.name, {})
    whole = connection.vendor != "postgresql"
    return Inquiry(topic, graph, sanitize_value(arguments), definition, agent.name, whole_checkpoints=whole)


def _ask_thread(thread: Thread, agent: Agent, topic: Topic, **arguments: Any) -> Answer:
    """A factory builds the graph as it did for the thread's last task."""
    last = thread.tasks.order_by("-number").select_related("version").defer("input", "output").first()
    settings = replace(settings_of(last), secrets=secrets_in_thread(last)) if last else TaskSettings()
    whose: dict[str, Any] = {"thread": str(thread.pk), "identity": thread.user or thread.requester.username}
    return ask(replace(_inquiry(agent, topic, arguments, last), settings=settings, **whose))


def read_state(
    served: ServerThread, checkpoint: dict[str, Any], *, subgraphs: bool = False
) -> dict[str, Any]:
    thread = served.thread
    if not (thread.agent and checkpoints.newest_of_any_graph(thread.pk)):
        return _NO_STATE
    checkpoint = checkpoints.with_stored_namespace(thread.pk, checkpoint)
    state = _ask_thread(thread, thread.agent, Topic.STATE, checkpoint=checkpoint, subgraphs=subgraphs).value
    return _with_open_interrupts(served, state)


def read_history(served: ServerThread, checkpoint: dict[str, Any], **options: Any) -> list[dict[str, Any]]:
    thread = served.thread
    if not (thread.agent and checkpoints.newest_of_any_graph(thread.pk)):
        return []
    checkpoint = checkpoints.with_stored_namespace(thread.pk, checkpoint)
    states = _ask_thread(thread, thread.agent, Topic.HISTORY, checkpoint=checkpoint, **options).value
    return [_with_open_interrupts(served, state) for state in states[:1]] + states[1:]


def _is_busy(served: ServerThread) -> bool:
    return served.runs.filter(status__in=ServerRun.OPEN).exists()


def _with_open_interrupts(served: ServerThread, state: dict[str, Any]) -> dict[str, Any]:
    """The newest checkpoint keeps a question until its node has run again, and a client would offer it anew."""
    if not state["interrupts"] or state["checkpoint_id"] != checkpoints.newest(served.pk):
        return state
    stored = ServerThread.objects.filter(pk=served.pk).values_list("interrupts", flat=True).first() or {}
    open_ids = [] if _is_busy(served) else [each["id"] for listed in stored.values() for each in listed]

    def keep_open(holder: dict[str, Any]) -> None:
        holder["interrupts"] = [each for each in holder["interrupts"] if each["id"] in open_ids]
        for inner in filter(None, (*holder.get("tasks", ()), holder.get("state"))):
            keep_open(inner)

    keep_open(state)
    return state


def update_state(
    caller: Caller, served: ServerThread, updates: list[dict[str, Any]], checkpoint: dict[str, Any]
) -> dict[str, Any]:
    """Write one checkpoint, and return its address. It takes the place of an answer to any open question."""
    thread = served.thread
    if not (thread.agent or isinstance(served.metadata.get("graph_id"), str)):
        raise Invalid("The thread has no graph yet. Start a run in it, or set `graph_id` in its metadata.")
    agent = thread.agent or find_graph(caller, served.metadata["graph_id"])
    caller.require_steering(thread, agent)
    if _is_busy(served):
        raise Conflict(_BUSY)
    checkpoint = checkpoints.with_stored_namespace(thread.pk, checkpoint)
    seen = checkpoints.newest_of_any_graph(thread.pk)
    answer = _ask_thread(thread, agent, Topic.UPDATE, checkpoint=checkpoint, updates=updates)
    with lock_thread(thread.pk) as (locked, tasks):
        if _is_busy(served) or locked.agent_id not in (None, agent.pk):
            raise Conflict(_BUSY)
        if checkpoints.newest_of_any_graph(thread.pk) != seen:
            raise Conflict("The thread's state has changed meanwhile. Read it again.")
        go_on_from(thread.pk, checkpoint, repeats_step=True)
        start = checkpoints.top_level_id(checkpoint) or checkpoints.newest(thread.pk)
        _store(thread, answer, next(iter(checkpoints.writers_from(thread.pk, start)), ""))
        for task in tasks:
            set_status(task, progress.SUPERSEDED, by=caller.account.username)
        Thread.objects.filter(pk=thread.pk).update(agent=agent)
        add_labels(thread.pk, {"graph_id": agent.name})
        audit("thread.state_updated", thread, actor=caller.account, checkpoint=answer.value["checkpoint_id"])
    _refresh(thread, agent)
    return answer.value


def _store(thread: Thread, answer: Answer, writer: str) -> None:
    """The checkpoint counts as the `writer` task's, so that the next task finds that one's open tool calls."""
    writes = CheckpointWrites(str(thread.pk))
    for checkpoint in answer.checkpoints:
        writes.put(checkpoint, {"task": writer} if writer else {})
    for written in answer.writes:
        writes.put_writes(written)


def _refresh(thread: Thread, agent: Agent) -> Any:
    """Copy the state to the thread's row, and return its values."""
    state, now = _ask_thread(thread, agent, Topic.STATE).value, clock.now()
    if state["checkpoint_id"] == checkpoints.newest(thread.pk):
        ServerThread.objects.filter(pk=thread.pk).update(
            values=state["values"],
            last_status=ServerThread.Status.INTERRUPTED if state["next"] else ServerThread.Status.IDLE,
            interrupts={},
            error=None,
            updated_at=now,
            state_updated_at=now,
        )
    return state["values"]


def send_manual_replies() -> None:
    """A periodic job. A person's answer from the manual queue ends its run as the graph's reply would."""
    runs = UNSENT_REPLIES.select_related("task__agent", "task__thread").order_by("number")
    process_each((run.task for run in runs), _send_reply)


def _send_reply(task: Task) -> None:
    reply = {"type": "ai", "content": task.answer, "id": f"reply-{task.pk}"}
    given = task.input.get("messages", []) if isinstance(task.input, dict) and not task.checkpoint else []
    messages = [*as_list(given), reply]
    values = {"messages": messages}
    try:
        if task.agent.takes_messages and _save_reply(task, messages):
            values = _refresh(task.thread, task.agent)
    except Refused as refusal:  # The thread's next task then adds the turn to its own input.
        logger.warning("The answer to task %s is not in its graph's state. %s", task.pk, refusal)
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        if run := UNSENT_REPLIES.filter(task=locked).first():
            metadata = {"langgraph_node": "", "answered_by": "a person", "run_id": str(run.pk)}
            update = {"__manual__": {"messages": [reply]}}
            parts: list[Any] = [
                ("messages", [], [reply, metadata]),
                ("updates", [], update),
                ("values", [], values),
            ]
            progress.write_parts(locked, parts)
            run.values, run.output = store_history(locked, values), None
            progress.end_run(run, locked)


def _save_reply(task: Task, messages: list[Any]) -> bool:
    """Add the turn as input, and then end the step that the input would start."""

    def mark(locked: Task) -> bool:
        was_saved = progress.client_of(locked).get("reply_saved")
        progress.client_of(locked)["reply_saved"] = True
        return not was_saved

    start = progress.client_of(task).get("checkpoint", {}) if not task.checkpoint else {}
    turn = {"values": {"messages": messages}, "as_node": "__start__"}
    if not (progress.client_of(task).get("reply_saved") or _save_step(task, turn, start, mark)):
        return False
    return _save_step(task, {"values": None, "as_node": "__end__"}, {}, lambda locked: True)


def _save_step(
    task: Task, update: dict[str, Any], checkpoint: dict[str, Any], may_save: Callable[[Task], bool]
) -> bool:
    seen = checkpoints.newest_of_any_graph(task.thread_id)
    answer = _ask_thread(task.thread, task.agent, Topic.UPDATE, checkpoint=checkpoint, updates=[update])
    with lock_thread(task.thread_id) as (thread, active):
        if _has_moved_on(thread, active, seen):
            return False
        with lock_task(Task.objects.filter(pk=task.pk)) as locked:
            if saves := may_save(locked):
                _store(thread, answer, str(task.pk))
    return saves


def _has_moved_on(thread: Thread, active: Sequence[Task], seen: str) -> bool:
    return any(task.started_at for task in active) or checkpoints.newest_of_any_graph(thread.pk) != seen
