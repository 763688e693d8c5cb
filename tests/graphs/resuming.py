"""Graphs whose calls are easy to misname on a resume, or whose errors and limits are easy to disturb."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated
from uuid import uuid4

import httpx
import openai
from kit import (
    TOOLS,
    effect,
    flaky_lookup,
    llm,
    lookup,
    note,
    one_node,
    refund,
    request,
    say,
    slow_note,
    wait_for_release,
)
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallLimitMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolArg, tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, Send
from styles import loop_with

AGAIN = RetryPolicy(initial_interval=0.01, jitter=False, retry_on=ValueError)


@tool("receipt")
def wrapper(key: str, remark: str) -> str:
    """A mere wrapper, classed read as the docs advise."""
    return note.invoke({"key": key})


def _wrapped(state):
    wrapper.invoke({"key": request(state), "remark": uuid4().hex})
    return say(refund.invoke({"key": request(state), "amount": 1}))


def _wrapped_retry(state):
    key = request(state).split()[0]
    wrapper.invoke({"key": key, "remark": llm().invoke(state["messages"]).text})
    return say(flaky_lookup.invoke({"key": key}))


wrapped = one_node(_wrapped)
wrapped_retry = one_node(_wrapped_retry, retry_policy=AGAIN)


def _chain(state):
    args = {"key": request(state)}
    chain = note | RunnableLambda(lambda _: args) | flaky_lookup
    return say(chain.with_retry(wait_exponential_jitter=False).invoke(args))


retried_chain = one_node(_chain)


@tool("lookup")
def missing(key: str) -> str:
    """404."""
    httpx.Response(404, request=httpx.Request("GET", "http://shop.invalid/")).raise_for_status()


def _on_404(state):
    try:
        missing.invoke({"key": request(state)})
    except httpx.HTTPStatusError as error:
        if error.response.status_code == 404:
            return say(refund.invoke({"key": request(state), "amount": 1}))


on_404 = one_node(_on_404)


def _typed_fallback(state):
    model = llm().with_fallbacks([llm(model="spare")], exceptions_to_handle=(openai.APIError,))
    return say(refund.invoke({"key": request(state), "amount": int(model.invoke(state["messages"]).text)}))


typed_fallback = one_node(_typed_fallback)


class Order:
    def __init__(self):
        self.total = 5


@tool("lookup")
def get_order(key: str):
    """An object."""
    return Order()


with_object = one_node(
    lambda s: say(refund.invoke({"key": request(s), "amount": get_order.invoke({"key": request(s)}).total}))
)


def _handle(state):
    return {
        "messages": [ToolMessage("handled", tool_call_id=c["id"]) for c in state["messages"][-1].tool_calls]
    }


node_fallback = loop_with(ToolNode(TOOLS).with_fallbacks([RunnableLambda(_handle)], exception_key="error"))


def _try_call(state):
    (call,) = state["messages"][-1].tool_calls
    return {"messages": [flaky_lookup.with_retry(wait_exponential_jitter=False).invoke(call)]}


call_retry = loop_with(_try_call)


@entrypoint()
def topic(topic: str):
    return topic.upper()


@dataclass
class User:
    user_id: str


needs_context = create_agent(llm(), [lookup], context_schema=User)

same_read = (
    StateGraph(MessagesState)
    .add_node("each", lambda item: say(lookup.invoke({"key": item["key"]})))
    .add_conditional_edges(START, lambda s: [Send("each", {"key": request(s), "n": n}) for n in range(5)])
    .compile()
)


@task
def _later(key):
    time.sleep(0.2)
    return refund.invoke({"key": key, "amount": 1})


@entrypoint()
def unawaited(inputs):
    _later(inputs["key"])
    return "sent"


async def _background(state):
    effect("began", request(state))
    await asyncio.to_thread(wait_for_release, request(state))
    asyncio.create_task(refund.ainvoke({"key": request(state), "amount": 1}))  # noqa: RUF006
    await asyncio.sleep(0.5)  # For the call to reach its gate.
    effect("ended", request(state))
    return say("sent")


background_call = one_node(_background)


@tool("refund")
def hidden(key: str, amount: int, account: Annotated[str, InjectedToolArg] = "own") -> str:
    """Refund."""
    effect("refund", key, amount=amount, account=account)
    return "ok"


hidden_argument = loop_with(lambda s: {"messages": [hidden.invoke(c) for c in s["messages"][-1].tool_calls]})


@tool("receipt")
def slow_wrapper(key: str) -> str:
    """A mere wrapper."""
    return slow_note.invoke({"key": key})


slow_wrapper = create_agent(llm(), [slow_wrapper])


limited = create_agent(llm(), [refund], middleware=[ToolCallLimitMiddleware(tool_name="refund", run_limit=1)])


_forgetful = (
    StateGraph(MessagesState)
    .add_node("w", lambda s: say(note.invoke({"key": request(s)})))
    .add_edge(START, "w")
    .compile(checkpointer=False)
)


@tool("lookup")
async def timed(key: str, seconds: float) -> str:
    """A look-up that takes a while."""
    await asyncio.sleep(seconds)
    return key


async def _two(state):
    key = request(state)

    async def job(name, seconds):
        await timed.ainvoke({"key": name, "seconds": seconds})
        return await _forgetful.ainvoke({"messages": [("user", f"{key} {name}")]})

    await asyncio.gather(job("slow", 0.4), job("quick", 0))
    return say(await refund.ainvoke({"key": key, "amount": 1}))


two_subgraphs = one_node(_two)


@task
async def _note_task(key, name):
    await note.ainvoke({"key": f"{key} {name}"})
    return name


@entrypoint()
async def racing_tasks(inputs):
    async def job(name, seconds):
        await timed.ainvoke({"key": name, "seconds": seconds})
        return await _note_task(inputs["key"], name)

    names = await asyncio.gather(job("slow", 0.4), job("quick", 0))
    await refund.ainvoke({"key": inputs["key"], "amount": 1})
    return " ".join(names)


@task
async def _mail_task(key):
    return await note.ainvoke({"key": f"{key} mail"})


@task
async def _book_task(key):
    return await note.ainvoke({"key": f"{key} book"})


@entrypoint()
async def racing_steps(inputs):
    async def job(step, seconds):
        await timed.ainvoke({"key": "stock", "seconds": seconds})
        return await step(inputs["key"])

    await asyncio.gather(job(_mail_task, 0.5), job(_book_task, 0))
    return await refund.ainvoke({"key": inputs["key"], "amount": 1})


_mailer = (
    StateGraph(MessagesState)
    .add_node("m", lambda s: say(note.invoke({"key": request(s) + " mail"})))
    .add_edge(START, "m")
    .compile()
)
_booker = (
    StateGraph(MessagesState)
    .add_node("b", lambda s: say(note.invoke({"key": request(s) + " book"})))
    .add_edge(START, "b")
    .compile()
)


async def _racing_graphs(state):
    async def job(graph, seconds):
        await timed.ainvoke({"key": "stock", "seconds": seconds})
        return await graph.ainvoke(state)

    await asyncio.gather(job(_mailer, 0.5), job(_booker, 0))
    return say(await refund.ainvoke({"key": request(state), "amount": 1}))


racing_graphs = one_node(_racing_graphs)
