"""The store that a graph gets. The worker holds the items, and keeps end users apart."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from contextvars import Context
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import ormsgpack
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from ...protocol.messages import UseStore
from ...protocol.store import GetItem, IndexItem, ListNamespaces, PutItem, SearchItems, StoreOp, Vectors
from ...protocol.values import sanitize_value
from ..loops import graph_loop, in_thread, on_loop, shielded, wait_in_thread
from ..run import Run
from .current_run import require_run
from .index import Index
from .own_store import OwnStore

logger = logging.getLogger(__name__)


@dataclass
class ProjectStore:
    """`store` in the project's `langgraph.json`. A runner serves one project, and sets this as it loads."""

    index: Index | None = None
    default_ttl: float | None = None
    refresh_on_read: bool = True


project_store = ProjectStore()


class Store(BaseStore):
    supports_ttl = True

    def __init__(self, settings: ProjectStore) -> None:
        self._index = settings.index
        self.ttl_config = {"default_ttl": settings.default_ttl, "refresh_on_read": settings.refresh_on_read}

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        try:
            _Batch(require_run(), self._index, blocking=True).perform(list(ops)).send(None)
        except StopIteration as finished:
            return finished.value
        raise AssertionError("A blocking batch never suspends.")

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await _Batch(require_run(), self._index, blocking=False).perform(list(ops))


class _Label(str):
    """Passes LangGraph's check for periods, which its own stores put between labels."""

    def __contains__(self, part: object) -> bool:
        return part != "." and str.__contains__(self, part)  # type: ignore[operator]


def _allow_periods(method: Callable[..., Any]) -> Callable[..., Any]:
    """Graphs put the end user's id in a namespace, and that is often an e-mail address."""

    def relabel(given: Any) -> Any:
        if not isinstance(given, tuple | list):
            return given
        return tuple(_Label(label) if type(label) is str else label for label in given)

    @wraps(method)
    def call(store: Store, *args: Any, **kwargs: Any) -> Any:
        named = {name: relabel(kwargs[name]) for name in kwargs.keys() & {"namespace", "prefix", "suffix"}}
        return method(store, *map(relabel, args[:1]), *args[1:], **kwargs | named)

    @wraps(method)
    async def acall(store: Store, *args: Any, **kwargs: Any) -> Any:
        return await call(store, *args, **kwargs)

    return acall if method.__name__.startswith("a") else call


for _name in ("get", "search", "put", "delete", "list_namespaces"):
    for _method in (_name, f"a{_name}"):
        setattr(Store, _method, _allow_periods(getattr(BaseStore, _method)))


@dataclass
class _Batch:
    """One code path for both interfaces. With `blocking`, each `await` waits in the caller's thread."""

    run: Run
    index: Index | None
    blocking: bool

    async def perform(self, ops: list[Op]) -> list[Result]:
        requests = [await self._as_request(op) for op in ops]
        puts = [one for one in requests if isinstance(one, PutItem)]
        if self.index:
            # Also where the writes are dropped, so that a replay makes its original's calls.
            embedded = await self.index.embed_items(
                [(put.value, put.fields) if put.value is not None else ({}, False) for put in puts],
                blocking=self.blocking,
            )
            puts = [replace(put, vectors=vectors) for put, vectors in zip(puts, embedded, strict=True)]
        results = [None if isinstance(one, PutItem) else await self._read(one) for one in requests]
        if puts and self.run.about.live:
            await self._ask([*puts])
        return results

    async def _as_request(self, op: Op) -> StoreOp:
        if isinstance(op, GetOp):
            return GetItem(_labels(op.namespace), sanitize_value(str(op.key)), bool(op.refresh_ttl))
        if isinstance(op, PutOp):
            value = _as_json(dict(op.value) if isinstance(op.value, Mapping) else op.value)
            fields = op.index if op.index is None or op.index is False else [*op.index]
            ttl = None if op.ttl is None else float(op.ttl)
            return PutItem(_labels(op.namespace), sanitize_value(str(op.key)), value, fields, ttl)
        if isinstance(op, SearchOp):
            query = None
            if op.query and self.index:
                query = await self.index.embed_query(op.query, blocking=self.blocking)
            page, conditions = (int(op.limit), int(op.offset)), _as_json(dict(op.filter or {}))
            prefix = _labels(op.namespace_prefix)
            return SearchItems(prefix, conditions, *page, query, refresh_ttl=bool(op.refresh_ttl))
        wanted = [(one.match_type, _labels(one.path)) for one in op.match_conditions or ()]
        return ListNamespaces(wanted, op.max_depth, int(op.limit), int(op.offset))

    async def _read(self, request: StoreOp) -> Result:
        (result,) = await self._ask([request])
        if isinstance(request, GetItem):
            return result and Item(**result)
        if not isinstance(request, SearchItems):
            return [*map(tuple, result)]
        while isinstance(result, dict):
            # Each is asked for once, so that the search ends even if an item keeps changing.
            request = replace(
                request, unranked=[*request.unranked, *(one["id"] for one in result["unindexed"])]
            )
            await self._ask(await self._index_items(result["unindexed"]))
            (result,) = await self._ask([request])
        return [SearchItem(**item) for item in result]

    async def _index_items(self, items: list[dict[str, Any]]) -> list[StoreOp]:
        """Embed items that were stored without this index. One that cannot be embedded gets no score."""
        try:
            vectors = await self._embed_unrecorded([(one["value"], one["fields"]) for one in items])
        except Exception as error:
            if len(items) > 1:
                half = len(items) // 2
                return await self._index_items(items[:half]) + await self._index_items(items[half:])
            logger.warning("The store item %s could not be embedded: %r", items[0]["id"], error)
            return []
        return [IndexItem(one["id"], one["revision"], own) for one, own in zip(items, vectors, strict=True)]

    async def _embed_unrecorded(self, items: list[Any]) -> list[Vectors]:
        """Outside the task's ledger: a resume or a replay finds these items indexed, and would not repeat the call."""
        index = self.index
        assert index is not None
        if not self.blocking:
            work = on_loop(graph_loop())(Context(), lambda: index.embed_items(items, blocking=False))
            return await shielded(work.future)
        return wait_in_thread(
            in_thread(Context(), lambda: asyncio.run(index.embed_items(items, blocking=True))).future
        )

    async def _ask(self, ops: list[StoreOp]) -> list[Any]:
        reply = self.run.launch(self.run.request(UseStore(ops)))
        return (wait_in_thread(reply) if self.blocking else await shielded(reply)).results


def _labels(namespace: Iterable[Any]) -> list[str]:
    return [sanitize_value(f"{label}") for label in namespace]


def _as_json(value: Any) -> Any:
    """Dates, UUIDs, dataclasses and models become JSON data, as in LangGraph's stores on databases."""
    packed = ormsgpack.packb(sanitize_value(value), to_jsonable_python, ormsgpack.OPT_NON_STR_KEYS)
    return to_jsonable_python(ormsgpack.unpackb(packed, option=ormsgpack.OPT_NON_STR_KEYS))


def store_for(run: Run, own: BaseStore | None) -> BaseStore:
    """`own` is the one that the graph was compiled with."""
    if own is None or isinstance(own, Store):
        return Store(project_store)
    return own if run.about.live and type(own) is not InMemoryStore else OwnStore(own)
