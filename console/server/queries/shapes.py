"""Threads and runs as the SDKs expect them."""

from functools import cache
from typing import Any
from uuid import UUID

from console.models import ServerRun, ServerThread
from console.protocol.attachments import PREFIX, REFERENCE
from console.protocol.leaves import map_leaves
from console.queries.attachments import content_of
from console.queries.large_values import whole


def thread_json(served: ServerThread, *, with_values: bool = True) -> dict[str, Any]:
    return {
        "thread_id": str(served.pk),
        "created_at": served.thread.created_at.isoformat(),
        "updated_at": served.updated_at.isoformat(),
        "state_updated_at": served.state_updated_at.isoformat(),
        "metadata": served.metadata,
        "status": getattr(served, "status", served.last_status),
        "config": {},
        "context": {},
        "values": served.values if with_values else None,
        "interrupts": served.interrupts,
        "error": served.error,
    }


def run_json(run: ServerRun) -> dict[str, Any]:
    options, task = dict(run.options), run.task
    given = {"input": task.input if options.pop("has_input", False) else None}
    return {
        "run_id": str(run.pk),
        "thread_id": str(run.thread_id),
        "assistant_id": str(run.assistant_id),
        "created_at": run.created_at.isoformat(),
        "updated_at": run.updated_at.isoformat(),
        "status": run.status,
        "metadata": run.metadata,
        "multitask_strategy": options.pop("multitask_strategy", "enqueue"),
        "kwargs": given | {"config": task.config, "context": task.context} | options,
        "cancel_reason": None,
        "task_id": str(run.task_id),
        "waiting": run.notice,
    }


def with_contents(data: Any, thread: UUID) -> Any:
    """A thread's JSON data refers to its large values and attachments, and a client needs them whole."""
    file_text = cache(lambda reference: content_of(reference, [str(thread)]) or reference)

    def with_files(text: str) -> str:
        return REFERENCE.sub(lambda match: file_text(match[0]), text) if PREFIX in text else text

    return map_leaves(whole(data, thread), with_files)
