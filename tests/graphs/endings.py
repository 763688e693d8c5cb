"""Graphs that end on something other than a model's whole reply."""

from functools import reduce
from typing import Annotated, TypedDict

from kit import TOOLS, effect, llm, one_node, released, request, say
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command


@tool(return_direct=True)
def pay_out(key: str, amount: int) -> str:
    """Pay, and tell the customer."""
    effect("pay_out", key, amount=amount)
    if amount > 100:
        raise ToolException("The bank said no: account 77 is frozen.")
    return f"Paid {amount}."


@tool
def declined(key: str) -> str:
    """Ask a shop that says no."""
    raise ToolException("The shop refused.")


@tool
def declined_in_a_command(key: str, call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Ask a shop that says no."""
    return Command(
        update={"messages": [ToolMessage("The shop refused.", tool_call_id=call_id, status="error")]}
    )


pay_out.handle_tool_error = declined.handle_tool_error = True


def direct():
    return create_agent(llm(), [*TOOLS, pay_out, declined, declined_in_a_command])


@one_node
def quotes_the_model(state):
    return say(f"It said: {llm().invoke(request(state)).text}")


@one_node
def guarded(state):
    answer = llm().invoke(request(state))
    llm().invoke(f"Is it rude? {request(state)}")
    return say(answer.text)


@one_node
def adds_no_message(state):
    llm().invoke(request(state))


class Label(TypedDict):
    text: str


def _label(state):
    return {"text": llm().invoke(state["text"]).text}


labels = StateGraph(Label).add_node("label", _label).add_edge(START, "label").compile()


def _charge(state):
    key, order = request(state).split()
    if not released(key):
        raise LookupError(f"No account for order {order}.")
    return say("Charged.")


# The branch that fails is not the one that starts last.
two_branches = (
    StateGraph(MessagesState)
    .add_node("charge", _charge)
    .add_node("ship", lambda state: None)
    .add_edge(START, "charge")
    .add_edge(START, "ship")
    .compile()
)


def _reply(state):
    return {"messages": [llm().invoke(state["messages"])]}


def keeps_deltas():
    """A factory, so that this module loads on a LangGraph without such channels."""
    from langgraph.channels import DeltaChannel

    class Deltas(TypedDict):
        messages: Annotated[list, DeltaChannel(lambda old, updates: reduce(add_messages, updates, old))]

    return one_node(_reply, Deltas)
