"""LangGraph's stock savers, run on Django's connection inside our fenced transactions."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Any

from django.db import connection
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from console import db
from console.actions.operations.owners import record_side_thread
from console.models import Task
from console.policy.values import sanitize_text
from console.runtime.loops import Outcome, shielded
from console.runtime.run import Run
from console.runtime.storage import message_digests
from console.runtime.storage.history import withdrawn_checkpoint
from console.runtime.storage.serializer import Serializer, boxed_if_needed


class _RestoresMessages:
    """A saver mixin that puts back the messages that were stored as digests."""

    serde: Any

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = super().get_tuple(config)  # type: ignore[misc]
        return saved and self._restore_messages(saved)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return map(self._restore_messages, [*super().list(config, **options)])  # type: ignore[misc]

    def get_delta_channel_history(self, *, config: RunnableConfig, **options: Any) -> Any:
        found = super().get_delta_channel_history(config=config, **options)  # type: ignore[misc]
        for history in found.values():  # Its seed may date from before the channel kept deltas.
            message_digests.restore(history, self.serde, config["configurable"]["thread_id"])
        return found

    def _restore_messages(self, saved: CheckpointTuple) -> CheckpointTuple:
        message_digests.restore(
            saved.checkpoint["channel_values"], self.serde, saved.config["configurable"]["thread_id"]
        )
        return saved


class _Postgres(_RestoresMessages, PostgresSaver):
    pass


class _Sqlite(_RestoresMessages, SqliteSaver):
    pass


class _OutboxCursor:
    """Replaces the saver's cursor, and leaves each write to the run's next transaction."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def execute(self, sql: str, params: Any) -> None:
        self.executemany(sql, [params])

    def executemany(self, sql: str, params: Any) -> None:
        # The savers' statements need no order: where an upsert and an insert meet, the upsert wins either way.
        rows = list(params)
        self.run.enqueue(lambda task: db.execute_many(sql, rows))


def stock_saver(
    serializer: Serializer, cursor: Callable[[], Any] = db.raw_cursor
) -> PostgresSaver | SqliteSaver:
    # Both savers reach the database through one method, which also commits. Ours does not.
    saver: Any
    if connection.vendor == "postgresql":
        saver = _Postgres(connection.connection, serde=serializer)
        saver._cursor = lambda **options: cursor()
    else:
        saver = _Sqlite(connection.connection, serde=serializer)
        saver.cursor = lambda transaction=True: cursor()
    return saver


def _latest_checkpoint(
    saver: BaseCheckpointSaver[str], config: RunnableConfig, task: Task
) -> CheckpointTuple | None:
    """Return the latest checkpoint, skipping those of withdrawn requests as if they had never been made."""
    saved = saver.get_tuple(config)
    if config["configurable"].get("checkpoint_id") or task.number == 1:
        return saved
    while saved and (writer := saved.metadata.get("task")) and writer != str(task.pk):
        if not (began := withdrawn_checkpoint(str(writer), task)):
            break
        here: RunnableConfig = {"configurable": {"checkpoint_ns": "", **config["configurable"]}}
        saved = next(saver.list(here, before={"configurable": {"checkpoint_id": began}}, limit=1), None)
    return saved


class Checkpoints(BaseCheckpointSaver[str]):
    """Serializes at once and writes through the run's outbox, so a checkpoint is fenced like any other write."""

    def __init__(self, run: Run) -> None:
        super().__init__(serde=run.serializer)
        self.run = run
        self.written = 0
        self.newest: CheckpointTuple | None = None  # Just read, so that the graph's own first read is free.
        self._stored_messages: dict[str, set[str]] = {str(run.task.thread_id): set()}  # By `thread_id`.
        outbox = nullcontext(_OutboxCursor(run))
        self._saver = stock_saver(run.serializer, lambda: outbox)
        # On a new thread, a namespace is empty until this run writes to it.
        self._written_namespaces: set[str] | None = (
            set() if run.task.number == 1 and not run.task.has_history else None
        )

    def get_next_version(self, current: str | None, channel: None) -> str:
        return self._saver.get_next_version(current, channel)

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        # The savers copy `configurable` into the metadata, API keys and all. They get only the address.
        given = self._isolate_thread(config)["configurable"]
        address = {key: given.get(key) for key in ("thread_id", "checkpoint_ns", "checkpoint_id")}
        bare: RunnableConfig = {"configurable": address, "metadata": {"task": str(self.run.task.pk)}}
        # PostgreSQL keeps plain strings as JSON, which has no NUL.
        values = {
            k: sanitize_text(v) if type(v) is str else boxed_if_needed(v)
            for k, v in checkpoint["channel_values"].items()
        }
        if (thread := str(address["thread_id"])) not in self._stored_messages:
            self._stored_messages[thread] = set()
            self.run.enqueue(lambda task: record_side_thread(task, thread))
        values = message_digests.replace_with_digests(
            values, self._saver, thread, self._stored_messages[thread]
        )
        saved = self._saver.put(bare, {**checkpoint, "channel_values": values}, metadata, new_versions)
        self.written += 1
        if self._written_namespaces is not None:
            self._written_namespaces.add(address["checkpoint_ns"] or "")

        def progressed(task: Task) -> None:
            task.lost_leases, task.checkpoint = 0, task.checkpoint or checkpoint["id"]

        self.run.enqueue(progressed)
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # A failed node is run again, never read back, and its exception could hold a secret.
        writes = [(key, type(value).__name__ if key == "__error__" else value) for key, value in writes]
        self._saver.put_writes(self._isolate_thread(config), writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._is_empty(config):
            return None
        return self._read_newest(config).result().unwrap()

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        config = config and self._isolate_thread(config)
        return iter(self._read(lambda saver: [*saver.list(config, **options)]).result().unwrap())

    def get_delta_channel_history(self, **options: Any) -> Mapping[str, Any]:
        return self._read_deltas(**options).result().unwrap()

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self.put(*args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        self.put_writes(*args, **kwargs)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        newest, self.newest = self.newest, None
        if newest and not config["configurable"].get("checkpoint_id"):
            return newest
        if self._is_empty(config):
            return None
        return await shielded(self._read_newest(config))

    async def alist(self, config: RunnableConfig | None, **options: Any) -> Any:
        for saved in await asyncio.to_thread(self.list, config, **options):
            yield saved

    async def aget_delta_channel_history(self, **options: Any) -> Mapping[str, Any]:
        return await shielded(self._read_deltas(**options))

    def _isolate_thread(self, config: RunnableConfig) -> RunnableConfig:
        """A graph may name a thread of its own, which live tasks share. Any other task gets a private one."""
        own, address = str(self.run.task.thread_id), config["configurable"]
        if self.run.task.live or str(address["thread_id"]).startswith(own):
            return config
        return {**config, "configurable": {**address, "thread_id": f"{own}:{address['thread_id']}"}}

    def _read_deltas(self, *, config: RunnableConfig, **options: Any) -> Future[Outcome]:
        config = self._isolate_thread(config)
        return self._read(lambda saver: saver.get_delta_channel_history(config=config, **options))

    def _is_empty(self, config: RunnableConfig) -> bool:
        address = config["configurable"]
        own = str(address["thread_id"]) == str(self.run.task.thread_id)
        return (
            own
            and self._written_namespaces is not None
            and address.get("checkpoint_ns", "") not in self._written_namespaces
        )

    def _read_newest(self, config: RunnableConfig) -> Future[Outcome]:
        return self._read(
            lambda saver: _latest_checkpoint(saver, self._isolate_thread(config), self.run.task)
        )

    def _read(self, query: Callable[[Any], Any]) -> Future[Outcome]:
        def connected() -> Any:
            connection.ensure_connection()
            return query(stock_saver(self.run.serializer))

        async def read() -> Any:
            await self.run.flush()
            return await self.run.read(connected)

        return self.run.launch(read())
