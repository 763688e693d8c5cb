"""A graph with each kind of state that the two checkpoint savers store differently. It waits inside a subgraph."""

import json
import logging
import os
from decimal import Decimal
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

logger = logging.getLogger("ledger")


class Bill(BaseModel):
    amount: Decimal


class State(TypedDict, total=False):
    prompt: str
    bill: Bill
    odd: Any
    history: list
    limit: float
    trail: Annotated[list, DeltaChannel(lambda items, updates: sum(updates, items), snapshot_frequency=2)]
    summary: str


@tool
def pay(amount: str, note: str) -> str:
    """Pay a bill."""
    logger.info("Paying %s", note, extra={"amount": amount})
    with open(os.environ["EFFECTS_FILE"], "a") as file:
        file.write(json.dumps({"name": "pay", "amount": amount}) + "\n")
    return f"paid: {note}"


def read(state):
    ChatOpenAI(model=os.environ["OPENAI_MODEL"]).invoke(state["prompt"])
    get_store().put(("bills", "open"), "newest", {"from": "水电"})
    history = [AIMessage(str(number)) for number in range(12)]
    odd = {1: b"\0", (2, 3): Decimal("0.1")}
    return {
        "bill": Bill(amount=Decimal("1.50")),
        "odd": odd,
        "history": history,
        "limit": float("inf"),
        "trail": ["read"],
    }


def settle(state):
    return {"summary": pay.invoke({"amount": str(state["bill"].amount), "note": "for ana@example.com"})}


def report(state):
    stored = get_store().get(("bills", "open"), "newest").value
    return {
        "summary": repr(
            [state[key] for key in ("summary", "bill", "odd", "limit", "trail")]
            + [stored, state["history"][-1].text]
        )
    }


class Payment(TypedDict):
    bill: Bill
    summary: str


payment = StateGraph(Payment).add_node(settle).add_edge(START, "settle").compile()
steps = [(name, lambda state, name=name: {"trail": [name]}) for name in ("check", "file")]
graph = (
    StateGraph(State)
    .add_sequence([read, *steps, ("payment", payment), report])
    .add_edge(START, "read")
    .compile()
)
