"""Graphs whose tasks share a queue. Each saves a note, and then waits for a person, so that its run stays alive."""

import asyncio
import queue
import threading
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import TypedDict

from langchain_core.runnables.config import ContextThreadPoolExecutor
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


def build(save, *then):
    def wait(state):
        send.invoke({})

    return StateGraph(Note).add_sequence([("save", save), *then, wait]).add_edge(START, "save").compile()


def perform(store, note, done):
    try:
        done.set_result(store.put(tuple(note["namespace"]), note["key"], {}))
    except RuntimeError as error:
        done.set_exception(error)


def start_thread(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def to_a_thread(jobs, *, relayed=False, in_context=False, follows_up=False):
    inbox = queue.Queue() if relayed else jobs

    def serve(store):
        with ContextThreadPoolExecutor() as pool:
            while True:
                note, done = jobs.get()
                if done and follows_up:
                    jobs.put((note, None))
                if done:
                    pool.submit(perform, store, note, done)

    def relay():
        while True:
            jobs.put(inbox.get())

    @cache
    def consumer():
        """The first task starts the thread, and gives it the store."""
        start_thread(partial(copy_context().run, serve) if in_context else serve, get_store())
        if relayed:
            start_thread(relay)

    second_done = threading.Event()

    def save(state):
        """The node that starts the thread runs until the second task's job is done."""
        consumer()
        inbox.put((state, done := Future()))
        if state["key"] == "bo":
            done.add_done_callback(lambda _: second_done.set())
        done.result()
        second_done.wait()

    return build(save)


def to_a_coroutine(jobs, take):
    @cache
    def consumer():
        async def serve(store):
            while True:
                await asyncio.to_thread(perform, store, *await take(jobs))

        return asyncio.create_task(serve(get_store()))

    async def save(state):
        consumer()
        jobs.put_nowait((state, done := Future()))
        await asyncio.wrap_future(done)

    return build(save)


async def next_job(jobs):
    return await jobs.get()


@cache
def pools():
    """The first task fills them. The second kind is urllib3's."""
    made = queue.Queue(), queue.LifoQueue()
    for pool in made:
        pool.put("connection")
    return made


def save_with_pooled_connections(state, store):
    def save(suffix):
        store.put(tuple(state["namespace"]), state["key"] + suffix, {})

    def save_afterwards():
        in_order.put(in_order.get())
        save(" 1")

    def save_while_holding(pool, suffix):
        connection = pool.get()
        save(suffix)
        pool.put(connection)

    in_order, stack = pools()
    save_while_holding(in_order, "")
    start_thread(save_afterwards).join()
    start_thread(save_while_holding, stack, " 2").join()


_awaiting_replies = []


@cache
def shared_client():
    async def answer():
        while True:
            await asyncio.sleep(0.02)
            while _awaiting_replies:
                _awaiting_replies.pop().put_nowait("reply")

    return asyncio.create_task(answer())


async def get_a_reply():
    """The client's coroutine, which has the first task's context, answers through a queue of the node's."""
    shared_client()
    _awaiting_replies.append(replies := asyncio.Queue())
    await replies.get()


async def save_after_a_reply(state, store):
    await get_a_reply()
    await store.aput(tuple(state["namespace"]), state["key"], {})


_saving = []


async def save_after_returning(state, store):
    async def save():
        await asyncio.sleep(0.05)
        await store.aput(tuple(state["namespace"]), state["key"], {})

    pools()[0].put(pools()[0].get())
    await get_a_reply()
    _saving.append(asyncio.create_task(save()))


async def await_saving(state):
    await _saving.pop()


thread, simple_thread = to_a_thread(queue.PriorityQueue()), to_a_thread(queue.SimpleQueue())
relayed_thread = to_a_thread(queue.Queue(), relayed=True)
context_thread = to_a_thread(queue.Queue(), in_context=True)
follow_up_thread = to_a_thread(queue.Queue(), follows_up=True)
coroutine = to_a_coroutine(asyncio.Queue(), next_job)
with_timeout = to_a_coroutine(asyncio.Queue(), lambda jobs: asyncio.wait_for(next_job(jobs), 600))
in_executor = to_a_coroutine(
    queue.Queue(), lambda jobs: asyncio.get_running_loop().run_in_executor(None, jobs.get)
)
as_a_pool, for_replies = build(save_with_pooled_connections), build(save_after_a_reply)
in_background = build(save_after_returning, await_saving)

_connections = asyncio.Queue()


@asynccontextmanager
async def from_a_factory():
    """It holds a connection from a pool for as long as its run lasts."""
    _connections.put_nowait(object())
    connection = await _connections.get()
    yield for_replies
    _connections.put_nowait(connection)
