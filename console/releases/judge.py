"""The graph of an evaluation's judge: one model call, which passes the gate like any other."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import Pregel

from console.agents.provider import default_model


def judge_the_answer(state: MessagesState) -> dict[str, Any]:
    return {"messages": [default_model().invoke(state["messages"])]}


def build() -> Pregel:
    return StateGraph(MessagesState).add_node(judge_the_answer).add_edge(START, "judge_the_answer").compile()
