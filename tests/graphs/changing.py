"""Graphs whose code seems to change between a task and its replay, by a file that the test writes."""

import operator
from datetime import date
from decimal import Decimal
from typing import Annotated, TypedDict

from kit import effect, llm, lookup, note, one_node, refund, released, request, say
from langchain_core.messages import HumanMessage
from langgraph.config import get_store
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel


def _changed(state, how):
    return released(f"{state['messages'][0].text}-{how}")


def _work(state):
    key = request(state)
    if not _changed(state, "skips"):
        lookup.invoke({"key": key, "page": 2 if _changed(state, "arguments") else 1})
    if _changed(state, "adds"):
        note.invoke({"key": key})
    return say("worked")


def _route(state):
    return "other" if _changed(state, "route") else END if _changed(state, "ends") else "usual"


changing = (
    StateGraph(MessagesState)
    .add_node("work", _work)
    .add_node("usual", lambda state: say("reworded" if _changed(state, "answer") else "usual"))
    .add_node("other", lambda state: say("other"))
    .add_edge(START, "work")
    .add_conditional_edges("work", _route, ["usual", "other", END])
    .compile()
)


@one_node
def reworded(state):
    return {"messages": [llm().invoke(request(state) + (" Be brief." if _changed(state, "prompt") else ""))]}


class Claim(TypedDict):
    key: str
    amount: int
    trail: Annotated[list, operator.add]


def _pay(state):
    return {"trail": [refund.invoke({"key": state["key"], "amount": state["amount"]})]}


claim = (
    StateGraph(Claim)
    .add_node("check", lambda state: {"trail": [note.invoke({"key": state["key"]})]})
    .add_node("prepare", lambda state: {"trail": ["prepared"]})
    .add_node("pay", _pay)
    .add_node("decline", lambda state: {"trail": ["declined"]})
    .add_edge(START, "check")
    .add_conditional_edges("check", lambda state: "prepare" if state["amount"] < 100 else "decline")
    .add_edge("prepare", "pay")
    .compile()
)


class Label(BaseModel):
    weight: Decimal
    sent: date


def _pack(state):
    return {"items": ["box"], "label": Label(weight=Decimal("1.50"), sent=date(2030, 1, 2))}


def packing():
    """A factory, so that this module loads on a LangGraph without such channels."""
    from langgraph.channels import DeltaChannel

    class Packing(TypedDict):
        items: Annotated[list, DeltaChannel(lambda items, updates: sum(updates, items))]
        label: Label

    return StateGraph(Packing).add_node("pack", _pack).add_edge(START, "pack").compile()


@one_node
def counts_visits(state):
    seen = get_store().get(("visits",), request(state))
    visits = (seen.value["count"] if seen else 0) + 1
    get_store().put(("visits",), request(state), {"count": visits})
    effect("visit", request(state))
    return say(visits)


@one_node
def _researcher(state):
    return say("Found.")


@one_node
def shares_a_thread(state, config):
    remembering = _researcher.builder.compile(config["configurable"]["__pregel_checkpointer"])
    return say(len(remembering.invoke(state, {"configurable": {"thread_id": request(state)}})["messages"]))


@one_node
def delegates(state, config):
    """Runs a long conversation under its own thread, and then under one that it names."""
    talk = {"messages": [HumanMessage(f"{request(state)} {number}", id=str(number)) for number in range(12)]}
    _researcher.invoke(talk)
    side = {"configurable": {"thread_id": f"{config['configurable']['thread_id']}-research"}}
    remembering = _researcher.builder.compile(config["configurable"]["__pregel_checkpointer"])
    remembering.invoke(talk, side)
    return say(len(remembering.get_state(side).values["messages"]))
