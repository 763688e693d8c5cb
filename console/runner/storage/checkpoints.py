"""The graph's checkpointer. It serializes here, with the project's libraries, and the worker stores the bytes."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from math import isfinite
from typing import Any, Protocol, TypeVar

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple

from ...protocol import histories, messages
from ...protocol.keys import DIGESTS_KEY, MESSAGES_CHECKPOINT_ID
from ...protocol.records import Address, Blob, CheckpointData, SavedCheckpoint
from ...protocol.values import sanitize_text
from ..loops import Outcome, shielded
from .serializer import Serializer

R = TypeVar("R", bound=messages.Message)

_MAX_INLINE_MESSAGES = 8  # Up to this many, writing them again is cheaper than rows of their own.
_MAX_INLINE_CHARACTERS = 2000  # The savers write a text again at every step.


class Link(Protocol):
    """The way to the worker: a task's run, or an inquiry."""

    serializer: Serializer

    def notify(self, message: messages.Message) -> None: ...

    async def request(self, message: messages.Request[R]) -> R: ...

    def launch(self, gate: Coroutine[Any, Any, Any]) -> Future[Outcome]: ...


class Checkpointer(BaseCheckpointSaver[str]):
    def __init__(
        self,
        run: Link,
        thread: str,
        *,
        whole: bool,
        is_new: bool = False,
        on_writes: Callable[[str], None] = lambda node_id: None,
    ) -> None:
        """With `whole`, each checkpoint holds every channel's value. `is_new` says that the thread has none."""
        super().__init__(serde=run.serializer)
        self.run, self._thread, self._whole, self._on_writes = run, thread, whole, on_writes
        self.written = 0
        self.newest: CheckpointTuple | None = None  # Just read, so that the graph's own first read is free.
        self._stored_messages: set[tuple[str, str]] = set()  # Thread and digest.
        # On a new thread, a namespace is empty until this run writes to it.
        self._written_namespaces: set[str] | None = set() if is_new else None

    def get_next_version(self, current: str | int | None, channel: None) -> str:
        """In the form that the stock savers give it."""
        return f"{int(str(current or 0).partition('.')[0]) + 1:032}.{random.random():016}"

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: Any
    ) -> RunnableConfig:
        parent, scalars, blobs, snapshots = _address(config), {}, {}, []
        for name, value in checkpoint["channel_values"].items():
            if type(value).__name__ == "_DeltaSnapshot":
                snapshots.append(name)
                blobs[name] = self._dump(value)
            elif type(value) is str and len(value) >= _MAX_INLINE_CHARACTERS:
                # Also if it has not changed, since an earlier release may have stored it inline.
                new_versions = {name: checkpoint["channel_versions"][name], **new_versions}
                blobs[name] = self._dump(sanitize_text(value))
            elif _is_scalar(value):
                scalars[name] = sanitize_text(value) if type(value) is str else value
            elif name in new_versions or self._whole:
                blobs[name] = self._dump(self._with_digests(value, parent.thread_id))
        fields = {key: value for key, value in checkpoint.items() if key != "channel_values"}
        data = CheckpointData(fields, scalars, blobs, dict(metadata))
        self.run.notify(messages.PutCheckpoint(parent, data, new_versions, snapshots))
        self.written += 1
        if self._written_namespaces is not None:
            self._written_namespaces.add(parent.checkpoint_ns)
        return _config(Address(parent.thread_id, parent.checkpoint_ns, checkpoint["id"]))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # A failed node is run again, never read back, and its exception could hold a secret.
        blobs = [
            (key, self._dump(type(value).__name__ if key == "__error__" else value)) for key, value in writes
        ]
        self.run.notify(messages.PutWrites(_address(config), task_id, task_path, blobs))
        self._on_writes(task_id)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self.put(*args, **kwargs)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # LangGraph passes `task_path` only if the signature names it. It orders the writes of parallel nodes.
        self.put_writes(config, writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return None if self._is_empty(config) else self._wait(self._get(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        newest, self.newest = self.newest, None
        if newest and not config["configurable"].get("checkpoint_id"):
            return newest
        return None if self._is_empty(config) else await shielded(self.run.launch(self._get(config)))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return iter(self._wait(self._list(config, **options)))

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await shielded(self.run.launch(self._list(config, **options))):
            yield saved

    def get_delta_channel_history(self, **options: Any) -> Mapping[str, Any]:
        return self._wait(self._histories(**options))

    async def aget_delta_channel_history(self, **options: Any) -> Mapping[str, Any]:
        return await shielded(self.run.launch(self._histories(**options)))

    def _wait(self, read: Coroutine[Any, Any, Any]) -> Any:
        return self.run.launch(read).result().unwrap()

    def _is_empty(self, config: RunnableConfig) -> bool:
        address, written = _address(config), self._written_namespaces
        return (
            address.thread_id == self._thread and written is not None and address.checkpoint_ns not in written
        )

    async def _get(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = (await self.run.request(messages.GetCheckpoint(_address(config)))).found
        return await self._as_tuple(found[0]) if found else None

    async def _list(
        self, config: RunnableConfig | None, *, filter: Any = None, before: Any = None, limit: Any = None
    ) -> Sequence[CheckpointTuple]:
        given = config["configurable"] if config else {"thread_id": self._thread}
        address = str(given["thread_id"]), given.get("checkpoint_ns"), given.get("checkpoint_id")
        before = before and before["configurable"]["checkpoint_id"]
        reply = await self.run.request(messages.ListCheckpoints(*address, filter, before, limit))
        return await asyncio.gather(*map(self._as_tuple, reply.found))

    async def _histories(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        address, found = _address(config), dict[str, Any]()
        reply = await self.run.request(messages.GetChannelHistories(address, [*channels]))
        for name, history in reply.found.items():
            found[name] = {"writes": [(task, key, self._load(blob)) for task, key, blob in history.writes]}
            for seed in history.seed:  # It may date from before the channel kept deltas.
                found[name]["seed"] = await self._value(seed, address.thread_id)
        return found

    async def _as_tuple(self, saved: SavedCheckpoint) -> CheckpointTuple:
        here, data = saved.address, saved.data
        values = {name: await self._value(blob, here.thread_id) for name, blob in data.blobs.items()}
        checkpoint: Any = data.fields | {"channel_values": data.scalars | values}
        metadata: Any = data.metadata
        parent = Address(here.thread_id, here.checkpoint_ns, saved.parent_id)
        writes = [(task, channel, self._load(blob)) for task, channel, blob in saved.writes]
        return CheckpointTuple(
            _config(here), checkpoint, metadata, _config(parent) if saved.parent_id else None, writes
        )

    async def _value(self, stored: Any, thread: str) -> Any:
        value = self._load(stored) if isinstance(stored, Blob) else stored
        if type(value) is dict and DIGESTS_KEY in value:
            found = (await self.run.request(messages.GetMessages(thread, value[DIGESTS_KEY]))).found
            self._stored_messages.update((thread, digest) for digest in found)
            return [*map(self._load, histories.messages_of(value[DIGESTS_KEY], found))]
        return value

    def _with_digests(self, value: Any, thread: str) -> Any:
        """Store each message of a long history once for its thread, not again at every step."""
        is_long = type(value) is list and len(value) > _MAX_INLINE_MESSAGES
        if not (is_long and all(isinstance(one, BaseMessage) for one in value)):
            return value

        def store(blob: Blob) -> str:
            if (thread, digest := histories.digest_of(blob)) not in self._stored_messages:
                address = Address(thread, "", MESSAGES_CHECKPOINT_ID)
                self.run.notify(messages.PutWrites(address, digest, "", [(DIGESTS_KEY, blob)]))
                self._stored_messages.add((thread, digest))
            return digest

        return {DIGESTS_KEY: histories.grouped([store(self._dump(one)) for one in value], store)}

    def _dump(self, value: Any) -> Blob:
        kind, data = self.serde.dumps_typed(value)
        return Blob(kind, bytes(data))

    def _load(self, blob: Blob) -> Any:
        return self.serde.loads_typed((blob.type, blob.data))


def _is_scalar(value: Any) -> bool:
    """Whether JSON holds it exactly. It has no NaN, and would lose the class of an enum."""
    return value is None or type(value) in (str, int, bool) or (type(value) is float and isfinite(value))


def _address(config: RunnableConfig) -> Address:
    """Nothing else of `configurable` is stored, since it may hold API keys."""
    given = config["configurable"]
    return Address(str(given["thread_id"]), given.get("checkpoint_ns") or "", given.get("checkpoint_id"))


def _config(address: Address) -> RunnableConfig:
    return {"configurable": vars(address).copy()}
