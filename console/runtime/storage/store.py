"""The store that LangGraph's own server would give a graph: the stock one, behind the task's fence."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from django.db import connection
from langgraph.store.base import BaseStore, Op, PutOp, Result
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

from console import db
from console.actions.operations.owners import record_store_writes
from console.models import Task
from console.runtime.loops import Outcome, shielded
from console.runtime.run import Run


def stock_store() -> PostgresStore | SqliteStore:
    connection.ensure_connection()
    store: Any = (PostgresStore if connection.vendor == "postgresql" else SqliteStore)(connection.connection)
    store._cursor = lambda **options: db.raw_cursor()
    return store


class Store(BaseStore):
    def __init__(self, run: Run) -> None:
        self.run = run

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._launch(list(ops)).result().unwrap()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await shielded(self._launch(list(ops)))

    def _launch(self, ops: list[Op]) -> Future[Outcome]:
        def batch(task: Task) -> list[Result]:
            puts = [op for op in ops if isinstance(op, PutOp) and op.value is not None]
            record_store_writes(self.run.about.user_id, [(op.namespace, op.key) for op in puts])
            return stock_store().batch(ops)

        if any(isinstance(op, PutOp) for op in ops):
            return self.run.launch(self.run.write(batch))
        # A search may be slow, and every task's writes would wait behind it.
        return self.run.launch(self.run.read(lambda: stock_store().batch(ops)))


class DiscardWritesStore(BaseStore):
    """What a shadow or replayed task gets: it reads the store, and its writes are dropped."""

    def __init__(self, store: BaseStore) -> None:
        self.store = store

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [None if isinstance(op, PutOp) else self.store.batch([op])[0] for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [None if isinstance(op, PutOp) else (await self.store.abatch([op]))[0] for op in ops]
