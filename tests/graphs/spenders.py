"""Graphs that use a model in the ways that limits must hold for."""

import tiktoken.registry
from kit import TOOLS, llm, lookup, one_node, request, say
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send
from styles import loop_with

# For providers' keys of the form `env:NAME`.

_whole = llm(disable_streaming=True)
unstreamed = create_agent(_whole, TOOLS)
unstreamed_sync = loop_with(
    ToolNode(TOOLS), lambda state: {"messages": [_whole.bind_tools(TOOLS).invoke(state["messages"])]}
)

fan_out = (
    StateGraph(MessagesState)
    .add_node("branch", lambda prompt: {"messages": [llm().invoke(prompt)]})
    .add_conditional_edges(START, lambda state: [Send("branch", f"{request(state)} {n}") for n in range(8)])
    .compile()
)


@one_node
def tokenizers(state):
    llm().invoke(request(state))
    return say(list(tiktoken.registry.ENCODINGS))


@one_node
def own_account(state):
    return say(llm(api_key="sk-of-the-graph", organization="org-of-the-graph").invoke(request(state)).text)


@one_node
def code_then_model(state):
    """Calls one tool as code does, then as a model does."""
    args = {"key": request(state)}
    bare = lookup.invoke(args)
    message = lookup.invoke({"type": "tool_call", "id": "call_1", "name": "lookup", "args": args})
    return say(f"{type(bare).__name__} {type(message).__name__}")
