"""What a runner is told when a run starts: the task, and what its earlier runs or its original have left."""

from dataclasses import fields, replace
from typing import Any

from django.db import connection

from console.actions.ledger.replays import is_direct_read, should_rerun
from console.memory import gate_rules
from console.models import Call, Task
from console.policy.questions import Shape
from console.protocol.clients import ClientRun
from console.protocol.messages import StartRun
from console.protocol.records import ChildRecord, ReplayPlan, StateEdit, StepRecord
from console.protocol.task_context import TaskContext, TaskSettings
from console.protocol.values import digest
from console.queries.task_settings import secrets_in_thread, settings_of
from console.worker.call_records import record_of
from console.worker.run import Run


async def read_start_message(run: Run) -> StartRun:
    """The first run of a thread's first task needs no query."""
    if run.task.has_history or run.task.number > 1:
        return await run.read(lambda: _start_message(run))
    return _start_message(run)


def _start_message(run: Run) -> StartRun:
    task, version = run.task, run.version
    in_order = task.edits if task.earlier_edits else []
    start = StartRun(
        about=_context_of(task),
        state=run.state,
        graph=version.graph,
        definition=version.definition,
        input=task.input,
        first_of_thread=task.number == 1 and not (task.client and task.client.get("has_state")),
        first_run=task.fence == 1,
        checkpoint=task.checkpoint,
        state_edit=StateEdit(task.state_edit, task.edit_as_node, in_order) if task.state_edit else None,
        nodes=task.nodes,
        counters=task.counters,
        max_branches=task.agent.max_branches,
        classed_nodes=run.classed_nodes,
        after_answer=[] if version.graph else [*gate_rules.MEMORY_SAVING_NODES],
        whole_checkpoints=connection.vendor != "postgresql",
        agent=task.agent.name,
        identity=task.user or _requester_name(task),
        settings=_settings(task),
        shares_store=task.agent.store_writes == task.agent.StoreWrites.SHARED,
        classed_functions=run.classed_functions,
        client=_client_run(task.client) if task.client else None,
        command=_command(task),
    )
    original = task.origin if task.is_replay else None
    if original is None and task.fence == 1:
        return start
    source = original or task
    calls = list(
        source.calls.filter(superseded=False).defer(
            "result", "sealed_result", "prompt", *(() if original else ("args",))
        )
    )
    # Such a rejection has ended the original, whose graph never got it as an answer.
    rejected = (
        source.approvals.filter(status__in=("rejected", "expired")).select_related("call") if original else ()
    )
    ended_on = {approval.call_id for approval in rejected if approval.rejection_ends_task}
    return replace(
        start,
        calls=[*map(record_of, calls)],
        answers=[
            (call.place, call.position or 0, call.value)
            for call in calls
            if call.kind == Call.Kind.QUESTION
            and call.status == Call.Status.ANSWERED
            and call.pk not in ended_on
        ],
        edits=[
            (call.superstep, call.value)
            for call in calls
            if (call.kind, call.name) == (Call.Kind.QUESTION, Shape.BREAKPOINT) and call.value
        ],
        written=[(one["place"], digest(one["data"])) for one in _events(task, "custom")],
        children=[ChildRecord(one.place, one.name, one.digest, one.number) for one in source.children.all()],
        steps=[
            StepRecord(one["node"], one["place"], one["inside"], one["superstep"])
            for one in _events(task, "node.started")
        ],
        replay=_replay_plan(original, calls) if original else None,
    )


def _client_run(client: dict[str, Any]) -> ClientRun:
    return ClientRun(
        **{field.name: client[field.name] for field in fields(ClientRun) if field.name in client}
    )


def _command(task: Task) -> dict[str, Any]:
    """A rerun that starts where a client's task did gets that one's command."""
    if task.client:
        return {} if task.client.get("command_stored") else task.client.get("command", {})
    same_start = (each for each in task.lineage() if each.checkpoint == task.checkpoint and each.client)
    return next(((each.client or {}).get("command", {}) for each in same_start), {})


def _settings(task: Task) -> TaskSettings:
    """The state that a task starts from may hold the secrets of those before it."""
    own = settings_of(task)
    return replace(own, secrets=secrets_in_thread(task)) if task.number > 1 or task.origin_id else own


def _context_of(task: Task) -> TaskContext:
    timed_by = task.origin if task.is_replay and task.origin else task
    threads = tuple(each.thread_id for each in (task, *task.lineage()))
    now = timed_by.started_at or timed_by.created_at
    return TaskContext(task.pk, threads, task.agent_id, task.root.requester_id, task.live, now, task.user)


def _requester_name(task: Task) -> str:
    if task.origin_id:
        return task.root.requester.username
    return vars(task)["requester_name"]  # From the query that claimed it.


def _events(task: Task, kind: str) -> list[dict[str, Any]]:
    return list(task.events.filter(kind=kind).values_list("data", flat=True))


def _replay_plan(original: Task, calls: list[Call]) -> ReplayPlan:
    closed, steps = {call.key for call in calls if not should_rerun(call)}, {}
    for data in _events(original, "node.started"):
        if data["inside"] in closed:
            closed.add(data["place"])
        else:
            steps[data["place"]] = " › ".join(data["path"])
    required = (call for call in calls if call.kind != Call.Kind.QUESTION and not is_direct_read(call))
    return ReplayPlan(steps, {call.key: call.mention for call in required})
