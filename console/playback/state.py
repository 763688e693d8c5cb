"""The graph's state around a step, read from its checkpoints as plain data. No graph's code is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.db import connection
from django.utils.translation import gettext as _
from langgraph.checkpoint.base import CheckpointTuple

from console.errors import Conflict
from console.models import Task
from console.models.retention import Part
from console.playback.differences import Change, changes
from console.playback.steps import Step, enclosing_node, step_at
from console.policy import edits
from console.protocol.secrets import masking
from console.protocol.values import to_masked_json
from console.queries.pruned import pruned_message, pruned_parts
from console.queries.redaction import redact_for_user
from console.queries.task_settings import secrets_in_thread
from console.runner.stock_storage import data_reader
from console.worker.storage import message_digests
from console.worker.storage.savers import stock_saver

_READER = data_reader()
_INTERNAL_CHANNELS = ("branch:", "join:", "__pregel", "__start__")
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


@dataclass(frozen=True)
class State:
    """The state before and after a node. Nodes that run in parallel share both."""

    seq: int
    path: list[str]
    _before: dict[str, Any]
    _after: dict[str, Any] | None  # None until all of them have finished.
    _redact: Callable[[Any], Any]  # Redacting a long state is slow, so each part is redacted on demand.

    @property
    def finished(self) -> bool:
        return self._after is not None

    @cached_property
    def before(self) -> dict[str, Any]:
        return self._redact(self._before)

    @cached_property
    def after(self) -> dict[str, Any] | None:
        return self._redact(self._after)

    @cached_property
    def changes(self) -> list[Change]:
        found = list(changes(self._before, self._after)) if self.finished else []
        return list(map(_unnest, found, self._redact([*map(_nest_under_path, found)])))


def _nest_under_path(change: Change) -> Any:
    """Nest a change's values under the keys of its path, since redaction also goes by field names."""
    nested: Any = [change.before, change.after]
    for part in reversed(change.path):
        nested = {part: nested} if isinstance(part, str) else nested
    return nested


def _unnest(change: Change, nested: Any) -> Change:
    path = []
    for part in change.path:
        if isinstance(nested, str):  # The rest of the path is redacted.
            break
        if isinstance(part, str):
            ((part, nested),) = nested.items()
        path.append(part)
    if isinstance(nested, str):
        nested = [None if change.kind == "added" else nested, None if change.kind == "removed" else nested]
    return Change(tuple(path), change.kind, *nested)


def state_around(task: Task, step: Step, reader: User | AnonymousUser) -> State:
    """Return the state around the step's node, or the enclosing node if its subgraph keeps no checkpoints."""
    if Part.PAYLOADS in (lost := pruned_parts(task)) or Part.CHECKPOINTS in lost:
        raise Conflict(pruned_message(task, lost))
    node = step if step.kind == "node" else enclosing_node(task, step) or _nearest_node(task, step.seq)
    if node is None:
        raise Conflict(_("This task has not run a step, so it has no state."))
    while node is not None:
        checkpoint = node.facts.get("checkpoint", "")
        if (before := state_at_checkpoint(task, checkpoint)) is not None:
            after = _state_after(task, checkpoint)
            return State(node.seq, node.facts["path"], before, after, partial(redact_for_user, reader, task))
        node = enclosing_node(task, node)
    raise Conflict(_("This task's checkpoints have been deleted, so its state is no longer known."))


def state_at_checkpoint(task: Task, checkpoint: str) -> dict[str, Any] | None:
    """Return the state at a checkpoint, not redacted."""
    saved = next(iter(_load_checkpoints(task, "checkpoint_id", checkpoint)), None)
    if saved is None:
        return None
    # A fork's edit is not part of the checkpoint that it starts from.
    updates = task.edits if checkpoint == task.checkpoint else []
    return edits.apply_updates(_channel_values(task, saved), updates, task.agent.outline.get("reducers", {}))


def _state_after(task: Task, checkpoint: str) -> dict[str, Any] | None:
    # What follows a step that never finished is the input of the thread's next task.
    following = _load_checkpoints(task, "parent_checkpoint_id", checkpoint)
    own = (saved for saved in following if saved.metadata.get("task") == str(task.pk))
    return next((_channel_values(task, saved) for saved in own), None)


def _nearest_node(task: Task, seq: int) -> Step | None:
    started = task.events.filter(kind="node.started").values_list("seq", flat=True)
    if (nearest := started.filter(seq__lte=seq).last() or started.first()) is None:
        return None
    node = step_at(task, nearest)
    while outer := enclosing_node(task, node):
        node = outer
    return node


def _load_checkpoints(task: Task, column: str, checkpoint: str) -> list[CheckpointTuple]:
    thread = str(task.thread_id)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT checkpoint_ns, checkpoint_id FROM checkpoints WHERE thread_id = %s AND {column} = %s "
            "ORDER BY checkpoint_id",
            [thread, checkpoint],
        )
        rows = cursor.fetchall()
    configs = ({"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": id} for ns, id in rows)
    return [saved for each in configs if (saved := stock_saver(_READER).get_tuple({"configurable": each}))]


def _channel_values(task: Task, saved: CheckpointTuple) -> dict[str, Any]:
    values, thread = dict(saved.checkpoint["channel_values"]), saved.config["configurable"]["thread_id"]
    message_digests.restore(values, _READER, thread)
    deltas = saved.metadata.get("counters_since_delta_snapshot") or {}
    if unmerged := [key for key in deltas if key not in values]:
        # A `DeltaChannel` stores its updates, and only the graph's reducer can fold them.
        for key, past in (
            stock_saver(_READER).get_delta_channel_history(config=saved.config, channels=unmerged).items()
        ):
            message_digests.restore(past, _READER, thread)  # Its seed may date from before it kept deltas.
            values[key] = {
                "snapshot": past.get("seed"),
                "updates": [value for *_ids, value in past["writes"]],
            }
    own = {key: value for key, value in values.items() if not key.startswith(_INTERNAL_CHANNELS)}
    with masking(secrets_in_thread(task)):
        return to_masked_json(_simplify_messages(own))


def _simplify_messages(value: Any) -> Any:
    """Strip the provider's metadata from messages, and put them in the form that a graph accepts."""
    match value:
        case {"type": str(kind), "content": content, "additional_kwargs": _, "response_metadata": _}:
            extras = {key: value.get(key) for key in ("tool_calls", "tool_call_id", "name", "id")}
            role = value.get("role") or _ROLES.get(kind, kind)
            return {"role": role, "content": content} | {key: item for key, item in extras.items() if item}
        case dict():
            return {key: _simplify_messages(item) for key, item in value.items()}
        case list() | tuple():
            return [_simplify_messages(item) for item in value]
    return value
