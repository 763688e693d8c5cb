"""Keeps a client's runs in step with their task. Each function takes a locked task."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from console import db
from console.actions import wakeups
from console.actions.tasks.outputs import store_history
from console.db import clock
from console.models import Approval, Delivery, ServerRun, ServerThread, StreamBatch, Task
from console.policy.clients import Client
from console.policy.lifecycle import UNFINISHED, Reason, Status, Stop
from console.policy.origins import origin_of
from console.protocol.causes import because
from console.protocol.clients import INTERRUPT, Part
from console.protocol.values import to_masked_json
from console.queries.outputs import Histories
from console.queries.redaction import redact
from console.server.actions.checkpoints import delete_checkpoints_after, note_rewound
from console.server.namespaces import plain_namespace
from console.server.queries import checkpoints
from console.server.queries.shapes import run_json
from console.server.rules import GRAPHS_OWN

STREAM_RETENTION = timedelta(minutes=10)  # From the end of a run.
_ROLLED_BACK_RETENTION = timedelta(seconds=10)  # Only for those who follow it to see its end.
SUPERSEDED = Stop(Status.CANCELLED, Reason.INTERRUPTED, because("client_went_on"))
EXPIRED_STREAMS = ServerRun.objects.filter(stream_until__lte=Now())

_WAITS = {
    Status.WAITING: "This request waits for a person's approval.",
    Status.MANUAL: "The agent is not doing this request. A person will answer it.",
    Status.HELD: "This request is on hold until a person lets it go on.",
    Status.QUEUED: "This request is over a limit, and will go on by itself.",
}


_last_run = db.Prepared(
    lambda *, thread: ServerRun.objects.filter(thread=thread).order_by("-number").values_list("number")[:1]
)


@db.Prepared
def _run(with_values: bool, *, run: db.Param) -> QuerySet[ServerRun]:
    return ServerRun.objects.filter(pk=run).defer("output", *(() if with_values else ["values"])).order_by()


def client_of(task: Task) -> Client:
    assert task.client is not None
    return task.client


def open_run(task: Task, **given: Any) -> ServerRun:
    """Open the run that `task.client` describes. `given` has the other columns."""
    client, now = client_of(task), clock.now()
    (last,) = _last_run.row(thread=task.thread_id) or (0,)
    options = {
        "stream_mode": client["stream_modes"],
        "subgraphs": client.get("subgraphs", False),
        "interrupt_before": client.get("interrupt_before") or None,
        "interrupt_after": client.get("interrupt_after") or None,
    }
    given["options"] = options | given.get("options", {})
    wakeups.thread_changed(task.thread_id)
    run = ServerRun(
        id=UUID(client["run_id"]),
        thread_id=task.thread_id,
        task=task,
        number=last + 1,
        assistant_id=client["assistant_id"],
        created_at=now,
        updated_at=now,
        **given,
    )
    db.insert(run)
    return run


def write_parts(task: Task, parts: Sequence[Any]) -> None:
    """Each part is its kind, its namespace and its data."""
    known = client_of(task).setdefault("subgraph_numbers", {})
    parts = [
        (kind, plain_namespace(namespace, known), store_history(task, data) if kind == "values" else data)
        for kind, namespace, data in to_masked_json(parts)
    ]
    text = json.dumps(parts, separators=(",", ":"))
    db.insert(StreamBatch(run_id=UUID(client_of(task)["run_id"]), parts=text))
    wakeups.thread_changed(task.thread_id)


def keep_values(task: Task, output: Any, state: Any) -> None:
    """`state` is None if the output is all of it."""
    both = to_masked_json([output, None] if state is None else [state, output])
    values, output = (store_history(task, each) for each in both)
    db.update(
        ServerRun(id=UUID(client_of(task)["run_id"]), values=values, output=output), ["values", "output"]
    )


def open_questions(task: Task) -> list[Approval]:
    """Return the task's pending approvals, if it has stopped for the graph's own questions and nothing else."""
    if task.status not in (Status.WAITING, Status.HELD) or task.lease_until:
        return []
    pending = list(task.approvals.pending().select_related("call"))
    return pending if all(approval.shape in GRAPHS_OWN for approval in pending) else []


def follow_task(task: Task) -> Stop | None:
    """Call it after the task's status, lease or approvals have changed. Return a stop that the task must take."""
    run = _run.first(task.ended, run=UUID(client_of(task)["run_id"]))
    if run is None:  # Its thread's content has been deleted.
        return None
    questions = open_questions(task)
    if not run.is_open:
        if questions or task.ended:
            _follow_after_run(run, task, questions)
            return None
        # Someone in the console has answered the question, or retried the task.
        client_of(task)["run_id"] = client_of(task)["run_opened_here"] = str(uuid4())
        run = open_run(task, metadata=run.metadata, webhook=run.webhook)
    if questions:
        end_run(run, task, questions)
        later = Task.objects.filter(thread=task.thread_id, number__gt=task.number, status__in=UNFINISHED)
        return SUPERSEDED if later.exists() else None
    if not task.ended:
        _report_progress(run, task)
    elif task.lease_until is None and not (task.status == Status.SUCCEEDED and task.answered_by):
        end_run(run, task)  # A person's answer has to be put in the graph's state first.
    return None


def _follow_after_run(run: ServerRun, task: Task, questions: list[Approval]) -> None:
    """Some of its questions have been decided, or it has ended without an answer."""
    later = ServerRun.objects.filter(thread=task.thread_id, number__gt=run.number, hidden=False)
    served = ServerThread.objects.filter(~Q(pk__in=later.values("thread")), pk=task.thread_id)
    if questions:
        served.update(interrupts=_by_node(questions))
    elif run.status == ServerRun.Status.SUCCESS and task.status == Status.CANCELLED:
        served.update(interrupts={}, last_status=ServerThread.Status.IDLE, updated_at=clock.now())


def _report_progress(run: ServerRun, task: Task) -> None:
    changed: dict[str, Any] = {}
    if run.status == ServerRun.Status.PENDING and task.status == Status.RUNNING:
        newest = checkpoints.newest_of_any_graph(task.thread_id)
        changed |= {"status": ServerRun.Status.RUNNING, "after_checkpoint": newest}
    if (notice := _notice(task)) != run.notice:
        changed["notice"] = notice
        resumed = {"type": "agentops.resumed", "task_id": str(task.pk), "message": "The request goes on."}
        write_parts(task, [(Part.NOTICE, [], notice or resumed)])
    if changed:
        vars(run).update(changed, updated_at=clock.now())
        db.update(run, [*changed, "updated_at"])


def _notice(task: Task) -> dict[str, Any] | None:
    pending = []
    if task.started_at and not task.lease_cache.none_pending:
        pending = [*task.approvals.pending().exclude(shape__in=GRAPHS_OWN).values("id", "kind", "tool")]
    status = Status.WAITING if pending and task.status == Status.RUNNING else Status(task.status)
    if status == Status.RUNNING or (status == Status.QUEUED and not task.stop_reason):
        return None
    return {
        "type": "agentops.waiting",
        "task_id": str(task.pk),
        "status": status.value,
        "reason": str(task.stop_reason or "approval"),
        "message": _WAITS[status],
        "approvals": pending,
    }


def end_run(run: ServerRun, task: Task, questions: Sequence[Approval] = ()) -> None:
    has_started, now = run.status == ServerRun.Status.RUNNING, clock.now()
    run.status, thread_status, run.error = _outcome(task, questions)
    by_node = _by_node(questions)
    run.interrupts = [each for listed in by_node.values() for each in listed]
    run.notice, run.updated_at, run.stream_until = None, now, now + STREAM_RETENTION
    if questions and not run.interrupts:
        write_parts(task, [("updates", [], {INTERRUPT: []})])  # As LangGraph reports a breakpoint.
    changed: dict[str, Any] = {"last_status": thread_status, "error": run.error, "updated_at": now}
    changed["interrupts"] = by_node
    if client_of(task).get("rolled_back"):
        run.hidden, run.values, run.output = True, None, None
        run.stream_until, changed = now + _ROLLED_BACK_RETENTION, {"updated_at": now}
        if has_started:
            delete_checkpoints_after(task.thread_id, run.after_checkpoint)
        note_rewound(task.thread_id, Q(pk=task.pk))
    elif run.values is not None:
        changed |= {"values": Histories().expand(run.values, task.thread_id), "state_updated_at": now}
    db.update(run)
    if task.started_at or task.answered_by:  # Or else an earlier run may still be the thread's present.
        db.update(ServerThread(thread_id=task.thread_id, **changed), changed)
    if run.webhook:
        _post_webhook(run, task)
    wakeups.thread_changed(task.thread_id)


def _outcome(task: Task, questions: Sequence[Approval]) -> tuple[str, str, dict[str, str] | None]:
    """Return the run's status, the thread's, and the error."""
    if questions:
        return ServerRun.Status.SUCCESS, ServerThread.Status.INTERRUPTED, None
    if task.status == Status.SUCCEEDED:
        return ServerRun.Status.SUCCESS, ServerThread.Status.IDLE, None
    if task.stop_reason == Reason.INTERRUPTED:
        return ServerRun.Status.INTERRUPTED, ServerThread.Status.INTERRUPTED, None
    name, colon, message = task.stop_detail.partition(": ")
    if not (task.stop_reason == Reason.ERROR and colon and name.isidentifier()):
        name, message = task.stop_reason.title().replace("_", ""), task.stop_detail
    status = ServerRun.Status.TIMEOUT if task.stop_reason == Reason.TIMEOUT else ServerRun.Status.ERROR
    return status, ServerThread.Status.ERROR, {"error": name, "message": message}


def _by_node(questions: Sequence[Approval]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for call in {approval.call_id: approval.call for approval in questions}.values():
        if asked := (call.args or {}).get("interrupt"):
            found.setdefault(asked["task"], []).append({"id": asked["id"], "value": asked["value"]})
    return found


def _post_webhook(run: ServerRun, task: Task) -> None:
    shown, now = run_json(run), clock.now()
    values = Histories().expand(run.values, task.thread_id)
    private = {"kwargs": shown["kwargs"], "values": values, "error": run.error}
    Delivery.objects.create(
        kind=Delivery.Kind.WEBHOOK,
        receiver=origin_of(run.webhook),
        url=run.webhook,
        task=task,
        event=f"run.{run.status}",
        payload=shown | redact(private) | {"run_ended_at": now.isoformat()},
        created_at=now,
        next_at=now,
    )


def delete_expired_streams() -> None:
    delete_streams(list(EXPIRED_STREAMS.order_by().values_list("pk", flat=True)[:200]))


def delete_streams(runs: Sequence[UUID]) -> None:
    ServerRun.objects.filter(pk__in=runs).update(stream_until=Now(), values=None, output=None)
    StreamBatch.objects.filter(run__in=runs).delete()
    ServerRun.objects.filter(pk__in=runs).update(stream_until=None)
