"""Graphs whose tasks share a queue. Each saves a note, and then waits for a person, so that its run stays alive."""

import asyncio
import queue
import threading
from concurrent.futures import Future
from functools import cache
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, StateGraph


class Note(TypedDict):
    namespace: list[str]
    key: str


@tool
def send() -> str:
    """Nobody has classed it, so it asks."""
    return "sent"


def build(save):
    def wait(state):
        send.invoke({})

    return StateGraph(Note).add_sequence([("save", save), wait]).add_edge(START, "save").compile()


def perform(store, note, done):
    try:
        done.set_result(store.put(tuple(note["namespace"]), note["key"], {}))
    except RuntimeError as error:
        done.set_exception(error)


@cache
def threads_queue():
    """The first task starts the thread, and gives it the store."""
    jobs, store = queue.PriorityQueue(), get_store()

    def serve():
        while True:
            perform(store, *jobs.get())

    threading.Thread(target=serve, daemon=True).start()
    return jobs


def save_in_the_thread(state):
    threads_queue().put((state, done := Future()))
    done.result()


@cache
def coroutines_queue():
    jobs, store = asyncio.Queue(), get_store()

    async def serve():
        while True:
            await asyncio.to_thread(perform, store, *await jobs.get())

    return jobs, asyncio.create_task(serve())


async def save_in_the_coroutine(state):
    await coroutines_queue()[0].put((state, done := Future()))
    await asyncio.wrap_future(done)


_pools = queue.Queue(), queue.LifoQueue()
for _pool in _pools:
    _pool.put("connection")


def save_with_pooled_connections(state, store):
    """The node uses one pool, and a thread of its own the kind that urllib3 has."""

    def borrow_and_save(pool, key):
        pool.put(pool.get())
        store.put(tuple(state["namespace"]), key, {})

    borrow_and_save(_pools[0], state["key"])
    thread = threading.Thread(target=borrow_and_save, args=[_pools[1], f"{state['key']} in a thread"])
    thread.start()
    thread.join()


to_a_thread, to_a_coroutine = build(save_in_the_thread), build(save_in_the_coroutine)
as_a_pool = build(save_with_pooled_connections)
