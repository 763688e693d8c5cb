"""Graphs that know nothing of the console, so that they also run on LangGraph's own server."""

import asyncio
import json
import operator
import os
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import RetryPolicy, interrupt

model = ChatOpenAI(model="scripted")


@tool
def lookup(order: str) -> str:
    """Look an order up."""
    return f"Order {order} has shipped."


@tool
def refund(order: str) -> str:
    """Refund an order."""
    with open(os.environ["EFFECTS_FILE"], "a") as effects:
        effects.write(json.dumps({"refund": order}) + "\n")
    return f"Refunded {order}."


chat = create_agent(model, [lookup, refund])
_helper = create_agent(model, [lookup], name="helper")


@tool
def delegate(request: str) -> str:
    """Ask a helper."""
    return _helper.invoke({"messages": [request]})["messages"][-1].text


team = create_agent(model, [delegate])
careful = create_agent(model, [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    until: str  # A file, for which `second` waits.


@dataclass
class Context:
    tone: str = "plain"


def first(state: Log, runtime: Runtime[Context]):
    get_stream_writer()({"progress": 1})
    return {"log": [f"first {getattr(runtime.context, 'tone', 'plain')}"]}


async def second(state: Log):
    while state.get("until") and not await asyncio.to_thread(Path(state["until"]).exists):
        await asyncio.sleep(0.02)
    if state["log"][0] == "fail":
        raise ValueError("It was told to fail.")
    return {"log": ["second"]}


def configured(state: Log, config):
    return {"log": [config["configurable"].get("tone")]}


def ask(state: Log):
    return {"log": [interrupt("Which colour?")]}


def ask_again(state: Log):
    return {"log": [interrupt("Which size?")]}


def sequence(*nodes, state=Log, **options):
    builder = StateGraph(state, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile()


steps = sequence(first, second, context_schema=Context)
by_config = sequence(configured)
asks = sequence(first, ask, second)
nested = sequence(first, ("inner", sequence(ask, second)))
_both = StateGraph(Log).add_node(ask).add_node(ask_again)
asks_both = _both.add_edge(START, "ask").add_edge(START, "ask_again").compile()


def review(state: MessagesState):
    request = {
        "action_request": {"action": "send_email", "args": {"to": "ada@example.com"}},
        "config": dict.fromkeys(("allow_accept", "allow_edit", "allow_ignore", "allow_respond"), True),
        "description": "May this go out?",
    }
    (response,) = interrupt([request])
    return {"messages": [("ai", f"The answer was {response['type']}.")]}


inbox = sequence(review, state=MessagesState)


async def remember(state: Log, config, runtime: Runtime):
    user = config["configurable"].get("langgraph_auth_user")
    await runtime.store.aput(("notes",), "by the graph", {"text": state["log"][0]})
    found = await runtime.store.asearch(("notes",))
    return {"log": [sorted(item.key for item in found), user and {key: user[key] for key in user}]}


notes = sequence(remember)


async def draft(state: MessagesState):
    reply = await model.ainvoke(state["messages"])
    if reply.text.startswith("Bad"):
        raise ConnectionError("The draft was not good enough.")
    return {"messages": [reply]}


_retry = RetryPolicy(initial_interval=0.01)
picky = StateGraph(MessagesState).add_node(draft, retry_policy=_retry).add_edge(START, "draft").compile()


def accept(reply):
    if reply.text.startswith("Bad"):
        raise ValueError("The draft was not good enough.", reply)
    return reply


def drafted(chain):
    """Its node gets one reply before the chain's, and keeps both."""

    def write(state: MessagesState):
        first = model.invoke(state["messages"])
        return {"messages": [first, chain.invoke([*state["messages"], first])]}

    async def awrite(state: MessagesState):
        first = await model.ainvoke(state["messages"])
        return {"messages": [first, await chain.ainvoke([*state["messages"], first])]}

    def route(state: MessagesState, config):
        return "awrite" if config["metadata"].get("async") else "write"

    builder = StateGraph(MessagesState).add_node(write).add_node(awrite)
    return builder.add_conditional_edges(START, route).compile()


with_retry = drafted((model | accept).with_retry(wait_exponential_jitter=False))
with_fallbacks = drafted((model | accept).with_fallbacks([model | accept, model]))
_guarded = (operator.itemgetter("messages") | model | accept).with_fallbacks(
    [RunnableLambda(lambda failed: failed["error"].args[1])], exception_key="error"
)
rescued = drafted(RunnableLambda(lambda messages: {"messages": messages}) | _guarded)


class Answer(TypedDict):
    until: str


class Private(Log):
    notes: Annotated[NotRequired[str], "private"]


narrow = sequence(first, state=Private, input_schema=Log, output_schema=Answer)


@entrypoint()
def functional(given: dict):
    return [given["word"], interrupt("Which colour?")]


def pay(state: Log):
    refund.invoke({"order": state["log"][0]})
    return {"log": ["paid"]}


def check(state: Log):
    if "fixed" not in state["log"]:
        raise ValueError("It has not been fixed.")


def confirm(state: Log):
    """It asks in the middleware's format, under a name that is no tool's."""
    configs = [{"action_name": "pay_out", "allowed_decisions": ["approve"]}]
    interrupt({"action_requests": [{"name": "pay_out", "args": {}}], "review_configs": configs})


def announce(state: Log):
    def post():
        urllib.request.urlopen(state["log"][0], b"{}").close()

    with ThreadPoolExecutor() as pool:
        pool.submit(post).result() if "in a pool" in state["log"] else post()
    return "__end__"


pays = sequence(first, second, pay, check)
confirms = sequence(confirm, pay)
_routed = StateGraph(Log).add_node(first).add_edge(START, "first")
routed = _routed.add_conditional_edges("first", announce).compile()


def work(state: MessagesState):
    return {"messages": [("ai", interrupt("Sure?") if state["messages"][0].text == "asks" else "done")]}


@tool("delegate")
def delegate_work(request: str) -> str:
    """Ask a helper."""
    return _worker.invoke({"messages": [request]})["messages"][-1].text


_worker = sequence(work, state=MessagesState)
side_by_side = sequence(("tools", ToolNode([delegate_work])), state=MessagesState)
