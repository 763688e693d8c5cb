"""Graphs whose habits could hide a pause, or make a call twice. Each takes a key as its message."""

import asyncio
import os
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

from kit import (
    TOOLS,
    effect,
    flaky_lookup,
    llm,
    note,
    one_node,
    refund,
    request,
    say,
    slow_async_note,
    slow_note,
    wait_for_release,
    worker_pid,
)
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy, interrupt
from pydantic import BaseModel

QUICKLY = RetryPolicy(initial_interval=0.01, jitter=False, retry_on=ValueError)


def pay(state):
    return {"key": request(state), "amount": 5}


@one_node
def catches_everything(state):
    try:
        result = refund.invoke(pay(state))
    except BaseException:
        result = "swallowed"
        note.invoke({"key": request(state)})
    return say(result)


@one_node
async def gathers_exceptions(state):
    (result,) = await asyncio.gather(refund.ainvoke(pay(state)), return_exceptions=True)
    return say(result)


@one_node
async def task_group(state):
    async with asyncio.TaskGroup() as group:
        group.create_task(slow_async_note.ainvoke({"key": request(state)}))
        paid = group.create_task(refund.ainvoke(pay(state)))
    return say(paid.result())


def _apologise(state):
    return say("handled")


error_handler = one_node(lambda state: say(refund.invoke(pay(state))), error_handler=_apologise)


@one_node
def twice(state):
    return say([note.invoke({"key": request(state)}) for _ in range(2)] + [refund.invoke(pay(state))])


@one_node
def random_argument(state):
    return say(refund.invoke({"key": request(state), "amount": uuid4().int % 10**12}))


@one_node
def model_then_action(state):
    amount = int(llm().invoke(f"{request(state)} at {time.time()}").text)
    return say(refund.invoke({"key": request(state), "amount": amount}))


@one_node
def batch_then_action(state):
    replies = [reply.text for reply in llm().batch(request(state).split()[1:])]
    refund.invoke({"key": request(state).split()[0], "amount": 5})
    return say(" ".join(replies))


def _act_then_stumble(key):
    note.invoke({"key": key})
    return flaky_lookup.invoke({"key": key})


retry_policy = one_node(lambda state: say(_act_then_stumble(request(state))), retry_policy=QUICKLY)
retry_for_a_number = one_node(lambda state: say(int(llm().invoke(request(state)).text)), retry_policy=QUICKLY)
retry_middleware = create_agent(llm(), TOOLS, middleware=[ToolRetryMiddleware(initial_delay=0)])


@task
def note_step(key):
    return note.invoke({"key": key})


@entrypoint(retry_policy=QUICKLY)
def retried_entrypoint(inputs):
    key = inputs["messages"][-1]["content"]
    note_step(key).result()
    return flaky_lookup.invoke({"key": key})


@entrypoint()
def acts_at_once(inputs):
    return slow_note.invoke({"key": inputs["messages"][-1]["content"]})


@one_node
def question_gate_question(state):
    first = interrupt("first?")
    refund.invoke(pay(state))
    return say([first, interrupt("second?")])


@one_node
def bare_thread(state):
    outcome = []

    def call():
        try:
            outcome.append(note.invoke({"key": request(state)}))
        except RuntimeError as error:
            outcome.append(error)

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    return say(outcome[0])


@one_node
def event_stream(state):
    if hasattr(llm(), "stream_v2"):  # Its name in langchain-core 1.3.
        return say(llm().stream_v2(request(state)).output.text)
    return say(llm().stream_events(request(state), version="v3").output.text)


@one_node
async def async_event_stream(state):
    if hasattr(llm(), "astream_v2"):
        return say((await (await llm().astream_v2(request(state)))).text)
    return say((await (await llm().astream_events(request(state), version="v3"))).text)


@one_node
def plain_stream(state):
    return say("".join(chunk.text for chunk in llm().stream(request(state))))


@one_node
def exits(state):
    raise SystemExit(3)


@one_node
def kills_its_worker(state):
    effect("kill", request(state))
    os.kill(worker_pid(), 9)
    time.sleep(600)  # It ends with its worker.


def _mail(state):
    effect("mail", key := state["messages"][0].text)
    if key.startswith("slow"):
        wait_for_release(key)
    return say("mailed")


def _after_mail(state):
    return say(f"after {request(state)}")


acting_node = (
    StateGraph(MessagesState)
    .add_sequence([("mail", _mail), ("after", _after_mail)])
    .add_edge(START, "mail")
    .compile()
)


@one_node
def sleeper(state):
    effect("sleeper", request(state))
    wait_for_release(request(state))
    return say(note.invoke({"key": request(state)}))


endless = StateGraph(MessagesState).add_node("spin", lambda state: {}).add_edge(START, "spin")
endless.add_edge("spin", "spin")


class Parcel(BaseModel):
    weight: Decimal


@dataclass
class Receipt:
    number: int


class OddState(MessagesState):
    values: dict
    parcel: Parcel
    text: str


@tool
def receipt(key: str) -> Receipt:
    """Return an object."""
    return Receipt(7)


def _fill(state):
    values = {
        "at": datetime(2030, 1, 2, tzinfo=UTC),
        "raw": b"\xff",
        "nan": float("nan"),
        "odd\ud800": "\ud800",
    }
    return {"values": values, "parcel": Parcel(weight=Decimal("1.50")), "text": "a\x00b"}


def _use(state):
    got = receipt.invoke({"key": request(state)})
    refund.invoke(pay(state))
    values = state["values"]
    return say([values["at"].year, values["raw"], values["nan"], state["parcel"].weight, got.number])


odd_state = (
    StateGraph(OddState).add_sequence([("fill", _fill), ("use", _use)]).add_edge(START, "fill").compile()
)
keyed = one_node(lambda state, config: say(len(config["configurable"]["api_key"]))).with_config(
    configurable={"api_key": "sk-configurable-0123456789"}
)


class Sum(BaseModel):
    a: int
    b: int
    total: int = 0


typed = one_node(lambda state: {"total": state.a + state.b}, Sum)
own_key = one_node(lambda state: say(llm(api_key="sk-own-key-0123456789").invoke(request(state)).text))
