"""A graph's state at a checkpoint, in the form that the server API gives it."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import PregelTask, StateSnapshot

_ADDRESS_KEYS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")


def address_in(config: RunnableConfig) -> dict[str, Any]:
    return {key: value for key, value in config["configurable"].items() if key in _ADDRESS_KEYS}


def as_state(snapshot: StateSnapshot) -> dict[str, Any]:
    here = address_in(snapshot.config) if snapshot.created_at else None
    parent = address_in(snapshot.parent_config) if snapshot.parent_config else None
    return {
        "values": snapshot.values,
        "next": snapshot.next,
        "tasks": [*map(_as_task, snapshot.tasks)],
        "metadata": snapshot.metadata,
        "created_at": snapshot.created_at,
        "checkpoint": here,
        "parent_checkpoint": parent,
        "interrupts": [*map(_as_interrupt, snapshot.interrupts)],
        "checkpoint_id": here and here["checkpoint_id"],
        "parent_checkpoint_id": parent and parent["checkpoint_id"],
    }


def _as_task(task: PregelTask) -> dict[str, Any]:
    inner = task.state
    return {
        "id": task.id,
        "name": task.name,
        "path": task.path,
        "error": task.error,
        "interrupts": [*map(_as_interrupt, task.interrupts)],
        "checkpoint": address_in(inner) if inner and not isinstance(inner, StateSnapshot) else None,
        "state": as_state(inner) if isinstance(inner, StateSnapshot) else None,
        "result": task.result,
    }


def _as_interrupt(interrupt: Any) -> dict[str, Any]:
    schema = getattr(interrupt, "response_schema", None)
    return {"id": interrupt.id, "value": interrupt.value} | ({"response_schema": schema} if schema else {})
