"""The graph of a separate task that saves memories, so that the original task's answer is not delayed."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel

from console.memory.tools import save_memories


class State(TypedDict):
    facts: list[str]


def save(state: State) -> None:
    save_memories.invoke({"facts": state["facts"]})


def build() -> Pregel:
    return StateGraph(State).add_node(save).add_edge(START, "save").compile()
