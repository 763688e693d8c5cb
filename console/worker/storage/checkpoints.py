"""Reads and writes checkpoints for a runner, as bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from langgraph.checkpoint.base import CheckpointTuple

from console import db
from console.actions.operations.owners import record_side_thread, require_usable_thread
from console.actions.tasks.attachments import link_attachments
from console.models import Task
from console.protocol import messages
from console.protocol.attachments import digests_in
from console.protocol.records import Address, Blob, ChannelHistory, CheckpointData, SavedCheckpoint
from console.queries.attachments import content_of
from console.queries.large_values import exact_value
from console.runner.stock_storage import DeltaSnapshot
from console.server.actions.progress import client_of
from console.worker.run import Run
from console.worker.storage import message_digests
from console.worker.storage.history import withdrawn_checkpoint
from console.worker.storage.opaque import OpaqueSerializer, unpack_checkpoint
from console.worker.storage.savers import stock_saver

T = TypeVar("T")
_NULL_TASK_ID = str(UUID(int=0))  # LangGraph's writer of a command's updates.

Execute = Callable[[str, list[Any]], None]


class _Cursor:
    """Replaces the saver's. Its statements need no order: where an upsert and an insert meet, the upsert wins."""

    def __init__(self, execute: Execute) -> None:
        self._execute = execute

    def execute(self, sql: str, params: Any) -> None:
        self._execute(sql, [params])

    def executemany(self, sql: str, params: Any) -> None:
        self._execute(sql, list(params))


class CheckpointWrites:
    """Writes to one thread, in the caller's transaction."""

    def __init__(self, thread: str, execute: Execute = db.insert_many) -> None:
        self._own_thread, cursor = thread, nullcontext(_Cursor(execute))
        self._writer: Any = stock_saver(OpaqueSerializer(), lambda: cursor)

    def put(self, put: messages.PutCheckpoint, labels: dict[str, Any]) -> None:
        data = put.data
        blobs = {
            name: DeltaSnapshot(blob) if name in put.snapshots else blob for name, blob in data.blobs.items()
        }
        checkpoint = data.fields | {"channel_values": data.scalars | blobs}
        self._writer.put(self._for_writing(put.parent), checkpoint, data.metadata | labels, put.new_versions)

    def put_writes(self, put: messages.PutWrites) -> None:
        self._writer.put_writes(self._for_writing(put.address), put.writes, put.task_id, put.task_path)

    def _for_writing(self, address: Address) -> dict[str, Any]:
        return {"configurable": vars(address) | {"thread_id": self._own_thread}}


class CheckpointReads(ABC):
    async def get(self, request: messages.GetCheckpoint) -> messages.Checkpoints:
        config = self._config(request.address)
        saved = await self._read(request.address.thread_id, lambda saver: self._get(saver, config))
        return messages.Checkpoints([_as_record(saved)] if saved else [])

    async def search(self, request: messages.ListCheckpoints) -> messages.Checkpoints:
        given = {"checkpoint_ns": request.checkpoint_ns, "checkpoint_id": request.checkpoint_id}
        address = {key: value for key, value in given.items() if value is not None}
        config = {"configurable": {"thread_id": self._thread(request.thread_id), **address}}
        before = {"configurable": {"checkpoint_id": request.before}} if request.before else None
        options = {"filter": request.filter, "before": before, "limit": request.limit}
        found = await self._read(request.thread_id, lambda saver: [*saver.list(config, **options)])
        return messages.Checkpoints([*map(_as_record, found)])

    async def channel_histories(self, request: messages.GetChannelHistories) -> messages.ChannelHistories:
        options = {"config": self._config(request.address), "channels": request.channels}
        found = await self._read(
            request.address.thread_id, lambda saver: saver.get_delta_channel_history(**options)
        )
        return messages.ChannelHistories(
            {
                name: ChannelHistory([past["seed"]] if "seed" in past else [], past["writes"])
                for name, past in found.items()
            }
        )

    async def stored_messages(self, request: messages.GetMessages) -> messages.StoredMessages:
        thread = self._thread(request.thread_id)
        found = await self._read(thread, lambda saver: message_digests.read(thread, request.digests))
        return messages.StoredMessages(found)

    def _get(self, saver: Any, config: dict[str, Any]) -> CheckpointTuple | None:
        return saver.get_tuple(config)

    def _config(self, address: Address) -> dict[str, Any]:
        return {"configurable": vars(address) | {"thread_id": self._thread(address.thread_id)}}

    @abstractmethod
    def _thread(self, named: str) -> str:
        """Return the name under which the thread that a runner has named is stored."""

    @abstractmethod
    async def _read(self, thread: str, query: Callable[[Any], T]) -> T:
        """`query` takes a saver."""


class Checkpoints(CheckpointReads, CheckpointWrites):
    """A run's. They are written through its outbox, so each is fenced like any other write."""

    def __init__(self, run: Run) -> None:
        super().__init__(str(run.task.thread_id), lambda *sql: run.enqueue(lambda task: db.insert_many(*sql)))
        self.run = run
        self._written_threads, self._read_threads = {self._own_thread}, {self._own_thread}

    def put_checkpoint(self, put: messages.PutCheckpoint) -> None:
        first, task = str(put.data.fields["id"]), self.run.task
        labels = _client_labels(task, put.data.metadata) if task.client else {}
        self.put(put, labels | {"task": str(task.pk)})
        self.run.enqueue(lambda task: setattr(task, "checkpoint", task.checkpoint or first))

    def put_writes(self, put: messages.PutWrites) -> None:
        super().put_writes(put)
        if put.task_id == _NULL_TASK_ID and self.run.task.client:
            self.run.enqueue(lambda task: client_of(task).update({"command_stored": True}))

    async def attachment(self, request: messages.GetAttachment) -> messages.AttachmentContent:
        """The run may have those of its own thread, and of any whose checkpoints it has read."""
        threads = [*self._read_threads]
        content = await self.run.read(lambda: content_of(request.reference, threads))
        if content and len(threads) > 1:  # Its own thread's checkpoints may refer to the file from now on.
            self.run.enqueue(lambda task: link_attachments(digests_in(request), thread_id=task.thread_id))
        return messages.AttachmentContent(content)

    async def large_value(self, request: messages.GetValue) -> messages.ValueContent:
        """As for an attachment. A graph that stores it in its own thread sends it again."""
        threads = [*self._read_threads]
        return messages.ValueContent(await self.run.read(lambda: exact_value(request.digest, threads)))

    def _thread(self, named: str) -> str:
        """A graph may name a thread of its own, which live tasks share. Any other task gets a private one."""
        return (
            named
            if self.run.task.live or named.startswith(self._own_thread)
            else f"{self._own_thread}:{named}"
        )

    def _get(self, saver: Any, config: dict[str, Any]) -> CheckpointTuple | None:
        return _latest(saver, config, self.run.task)

    def _for_writing(self, address: Address) -> dict[str, Any]:
        if (thread := self._thread(address.thread_id)) not in self._written_threads:
            self._written_threads.add(thread)
            self.run.enqueue(lambda task: record_side_thread(task, thread))
        return self._config(address)

    async def _read(self, thread: str, query: Callable[[Any], T]) -> T:
        def read() -> T:
            require_usable_thread(self.run.task, self._thread(thread))
            self._read_threads.add(self._thread(thread))
            return with_saver(query)

        await self.run.flush()
        return await self.run.read(read)


def with_saver(query: Callable[[Any], T]) -> T:
    connection.ensure_connection()
    return query(stock_saver(OpaqueSerializer()))


def _client_labels(task: Task, metadata: dict[str, Any]) -> dict[str, Any]:
    """What LangGraph's server adds to a checkpoint's metadata, by which clients filter a history."""
    client = client_of(task)
    own = {key: value for key, value in task.metadata.items() if isinstance(value, str | int | float)}
    ids = {
        "run_id": client["run_id"],
        "assistant_id": client["assistant_id"],
        "thread_id": str(task.thread_id),
    }
    return own | ids | {"graph_id": task.agent.name} | metadata


def _latest(saver: Any, config: dict[str, Any], task: Task) -> CheckpointTuple | None:
    """Return the latest checkpoint, skipping those of withdrawn requests as if they had never been made."""
    saved = saver.get_tuple(config)
    if config["configurable"]["checkpoint_id"] or task.number == 1:
        return saved
    while saved and (writer := saved.metadata.get("task")) and writer != str(task.pk):
        if not (began := withdrawn_checkpoint(str(writer), task)):
            break
        saved = next(
            iter([*saver.list(config, before={"configurable": {"checkpoint_id": began}}, limit=1)]), None
        )
    return saved


def _as_record(saved: CheckpointTuple) -> SavedCheckpoint:
    stored: Any = saved.checkpoint
    fields = unpack_checkpoint(stored.data) if isinstance(stored, Blob) else dict(stored)
    values, here = fields.pop("channel_values"), saved.config["configurable"]
    blobs = {name: value for name, value in values.items() if isinstance(value, Blob)}
    scalars = {name: value for name, value in values.items() if name not in blobs}
    return SavedCheckpoint(
        Address(here["thread_id"], here["checkpoint_ns"], here["checkpoint_id"]),
        saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None,
        CheckpointData(fields, scalars, blobs, dict(saved.metadata)),
        saved.pending_writes or [],
    )
