"""The same tool-calling agent, in each of the ways that people write one."""

import asyncio
from contextlib import asynccontextmanager
from uuid import uuid4

from kit import BY_NAME, TOOLS, llm
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

agent = create_agent(llm(), TOOLS)


def think(state):
    return {"messages": [llm().bind_tools(TOOLS).invoke(state["messages"])]}


def loop_with(tools, think=think, **options):
    builder = StateGraph(MessagesState).add_node("think", think).add_node("tools", tools)
    builder.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    return builder.add_edge("tools", "think").compile(**options)


def calls(state):
    return state["messages"][-1].tool_calls


def by_hand(state):
    results = [(call, BY_NAME[call["name"]].invoke(call["args"])) for call in calls(state)]
    return {"messages": [ToolMessage(result, tool_call_id=call["id"]) for call, result in results]}


async def gathered(state):
    return {"messages": await asyncio.gather(*(BY_NAME[call["name"]].ainvoke(call) for call in calls(state)))}


async def think_in_a_stream(state):
    whole = None
    async for chunk in llm().bind_tools(TOOLS).astream(state["messages"]):
        whole = chunk if whole is None else whole + chunk
    return {"messages": [whole]}


async def blocking(state):
    return by_hand(state)


def around(inner):
    return StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile()


tool_node = loop_with(ToolNode(TOOLS))
hand_written = loop_with(by_hand)
hand_written_async = loop_with(gathered, think_in_a_stream)
blocks_the_loop = loop_with(blocking)
subgraph = around(tool_node)
sync_subgraph = around(lambda state: tool_node.invoke(state))
forgetful_subgraph = around(loop_with(ToolNode(TOOLS), checkpointer=False))
_own_memory = loop_with(ToolNode(TOOLS), checkpointer=InMemorySaver())
detached_subgraph = around(
    lambda state: _own_memory.invoke(state, {"configurable": {"thread_id": uuid4().hex}})
)


@task
def model_step(messages):
    return llm().bind_tools(TOOLS).invoke(messages)


@task
def tool_step(call):
    return BY_NAME[call["name"]].invoke(call)


@entrypoint()
def functional(inputs):
    messages = convert_to_messages(inputs["messages"])
    while True:
        messages.append(reply := model_step(messages).result())
        if not reply.tool_calls:
            return {"messages": messages}
        messages += [future.result() for future in [tool_step(call) for call in reply.tool_calls]]


def factory(config):
    return create_agent(llm(), TOOLS)


@asynccontextmanager
async def managed_factory():
    yield create_agent(llm(), TOOLS)


@tool
def delegate(job: str) -> str:
    """Have a colleague do a job."""
    return agent.invoke({"messages": [("user", job)]})["messages"][-1].text


def think_of_delegating(state):
    return {"messages": [llm().bind_tools([delegate]).invoke(state["messages"])]}


supervisor = loop_with(ToolNode([delegate]), think_of_delegating)

_colleague = create_agent(llm(), TOOLS, checkpointer=True)


@tool
def consult(job: str) -> str:
    """Ask a colleague who remembers."""
    return _colleague.invoke({"messages": [("user", job)]})["messages"][-1].text


remembering = create_agent(llm(), [consult])
