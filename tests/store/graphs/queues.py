"""Graphs whose tasks share a queue. Each saves a note, and then waits for a person, so that its run stays alive."""

import asyncio
import itertools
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


def to_a_thread(jobs):
    @cache
    def consumer():
        """The first task starts the thread, and gives it the store."""

        def serve(store):
            while True:
                perform(store, *jobs.get())

        threading.Thread(target=serve, args=[get_store()], daemon=True).start()

    def save(state):
        consumer()
        jobs.put((state, done := Future()))
        done.result()

    return build(save)


def to_a_coroutine(take=lambda jobs: jobs.get(), *, overlap=False):
    """With `overlap`, the node that starts the coroutine runs until a second task's job is done."""
    jobs, second_done = asyncio.Queue(), asyncio.Event()

    @cache
    def consumer():
        async def serve(store):
            for number in itertools.count(1):
                await asyncio.to_thread(perform, store, *await take(jobs))
                if number == 2:
                    second_done.set()

        return asyncio.create_task(serve(get_store()))

    async def save(state):
        consumer()
        await jobs.put((state, done := Future()))
        await asyncio.wrap_future(done)
        if overlap:
            await second_done.wait()

    return build(save)


_pools = queue.Queue(), queue.LifoQueue(), queue.Queue()


@cache
def fill_pools():
    """The first task fills two of them. The last is filled on import."""
    for pool in _pools[:2]:
        pool.put("connection")


_pools[2].put("connection")


def save_with_pooled_connections(state, store):
    """The node uses a pool, and so do threads of its own. The second kind is urllib3's."""

    def borrow_and_save(pool, key):
        pool.put(pool.get())
        store.put(tuple(state["namespace"]), key, {})

    fill_pools()
    borrow_and_save(_pools[0], state["key"])
    for number in (1, 2):
        thread = threading.Thread(target=borrow_and_save, args=[_pools[number], f"{state['key']} {number}"])
        thread.start()
        thread.join()


_requests = asyncio.Queue()


@cache
def batcher():
    async def serve():
        while True:
            (await _requests.get()).put_nowait("reply")

    return asyncio.create_task(serve())


async def save_after_a_reply(state, store):
    """The shared coroutine uses no store, and answers through a queue of the node's."""
    batcher()
    _requests.put_nowait(replies := asyncio.Queue())
    await replies.get()
    await store.aput(tuple(state["namespace"]), state["key"], {})


thread, simple_thread = to_a_thread(queue.PriorityQueue()), to_a_thread(queue.SimpleQueue())
coroutine, overlapping = to_a_coroutine(), to_a_coroutine(overlap=True)
with_timeout = to_a_coroutine(lambda jobs: asyncio.wait_for(jobs.get(), 600))
in_child_task = to_a_coroutine(lambda jobs: asyncio.create_task(jobs.get()))
as_a_pool, for_replies = build(save_with_pooled_connections), build(save_after_a_reply)
