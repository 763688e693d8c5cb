"""Ordinary graphs, each built on a feature of LangGraph or LangChain."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated

from kit import effect, llm, lookup, note, one_node, refund, request, say
from langchain.agents import create_agent, middleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import Tool, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import create_react_agent
from langgraph.types import CachePolicy, Command, Send
from pydantic import BaseModel


class Claim(BaseModel):
    key: str
    amount: int


def pay_claim(state):
    claim = llm().with_structured_output(Claim).invoke(state["messages"])
    return say(refund.invoke({"key": claim.key, "amount": claim.amount}))


structured = one_node(pay_claim)
formatted_by_tool = create_agent(llm(), [refund], response_format=ToolStrategy(Claim))
formatted_by_provider = create_agent(llm(), [refund], response_format=ProviderStrategy(Claim))


@tool
def transfer(runtime: ToolRuntime) -> Command:
    """Pass the customer to billing."""
    done = ToolMessage("transferred", tool_call_id=runtime.tool_call_id)
    return Command(
        goto="billing", update={"messages": [*runtime.state["messages"], done]}, graph=Command.PARENT
    )


hand_off = (
    StateGraph(MessagesState)
    .add_node("desk", create_agent(llm(), [transfer, refund]), destinations=("billing",))
    .add_node("billing", create_agent(llm(), [refund]))
    .add_edge(START, "desk")
    .compile()
)


class Claims(BaseModel):
    messages: Annotated[list, add_messages]
    paid: Annotated[list[Claim], operator.add] = []


def split(state: Claims):
    return Command(goto=[Send("pay", Claim(key=state.messages[-1].text, amount=n)) for n in (1, 2, 3)])


def pay(claim: Claim):
    refund.invoke(claim.model_dump())
    return {"paid": [claim]}


sends = (
    StateGraph(Claims)
    .add_node(split)
    .add_node(pay)
    .add_node("total", lambda state: say(sum(claim.amount for claim in state.paid)))
    .add_edge(START, "split")
    .add_edge("pay", "total")
    .compile()
)


def gathers_deltas():
    """A factory, so that this module loads on a LangGraph without such channels."""
    from langgraph.channels import DeltaChannel

    class Gathering(MessagesState):
        numbers: Annotated[list, DeltaChannel(lambda numbers, updates: sum(updates, numbers))]

    def settle(state):
        refund.invoke({"key": request(state), "amount": 1})
        return say(state["numbers"])

    return (
        StateGraph(Gathering)
        .add_node("gather", lambda number: {"numbers": [number]})
        .add_node(settle)
        .add_conditional_edges(START, lambda state: [Send("gather", number) for number in range(8)])
        .add_edge("gather", "settle")
        .compile()
    )


@dataclass
class Shop:
    currency: str = "EUR"


@tool(response_format="content_and_artifact")
def quote(key: str, runtime: ToolRuntime[Shop, dict]):
    """Work out a price."""
    runtime.stream_writer("quoting")
    get_stream_writer()("still quoting")
    effect("quote", key)
    return f"7 {runtime.context.currency}", Claim(key=key, amount=7)


@tool(return_direct=True)
def sign_off(key: str) -> str:
    """End the conversation."""
    effect("sign_off", key)
    return "Goodbye."


def _shout(text):
    effect("shout", text)
    return text.upper()


ODD_TOOLS = [quote, sign_off, refund, Tool("shout", _shout, "Say it loudly.")]
tool_kinds = create_agent(llm(), ODD_TOOLS, context_schema=Shop)
react = create_react_agent(llm(), ODD_TOOLS, context_schema=Shop, version="v1")


def pay_with_a_spare_model(state):
    amount = llm().with_fallbacks([llm(model="spare")]).invoke(state["messages"]).text
    return say(refund.invoke({"key": request(state), "amount": int(amount)}))


spare_model = one_node(pay_with_a_spare_model)


def summarising():
    """A factory, so that this module loads on a LangChain without these options."""
    summary = middleware.SummarizationMiddleware(llm(), trigger=("messages", 5), keep=("messages", 2))
    return create_agent(llm(), [lookup, refund], middleware=[summary])


selecting = create_agent(llm(), [lookup, refund], middleware=[middleware.LLMToolSelectorMiddleware()])
planning = create_agent(
    llm(),
    [refund],
    middleware=[
        middleware.TodoListMiddleware(),
        middleware.ModelFallbackMiddleware(llm(model="spare")),
        middleware.ToolRetryMiddleware(),
    ],
)

cached = (
    StateGraph(MessagesState)
    .add_node(
        "work",
        lambda state: say(refund.invoke({"key": request(state), "amount": 1})),
        cache_policy=CachePolicy(key_func=request),
    )
    .add_edge(START, "work")
    .compile(cache=InMemoryCache())
)


@task
async def pay_later(key, amount):
    await note.ainvoke({"key": f"{key} {amount}"})
    await refund.ainvoke({"key": key, "amount": amount})
    return amount


@entrypoint()
async def running_total(inputs, *, previous=None):
    paid = await asyncio.gather(*(pay_later(inputs["key"], amount) for amount in inputs["amounts"]))
    total = (previous or 0) + sum(paid)
    return entrypoint.final(value=f"{total} so far", save=total)
