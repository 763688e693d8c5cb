"""Agents that are built from the libraries' own tools, and from tools that only look like them."""

import functools
import json
import os
from pathlib import Path

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool, tool
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

llm = ChatOpenAI(model=os.environ["OPENAI_MODEL"])
DISK = Path(os.environ["EFFECTS_FILE"]).parent


def effect(name, key):
    with open(os.environ["EFFECTS_FILE"], "a") as file:
        file.write(json.dumps({"name": name, "key": key}) + "\n")


@tool
def search(key: str) -> str:
    """Search the web."""
    effect("search", key)
    return f"found {key}"


def post(state):
    effect("post", state["messages"][-1].text)
    return {"messages": [("ai", "Posted.")]}


planner = create_agent(llm, [search], middleware=[TodoListMiddleware()])
researcher = {
    "name": "researcher",
    "description": "Researches.",
    "system_prompt": "Research.",
    "tools": [search],
}
deep = create_deep_agent(llm, subagents=[researcher])
disk = FilesystemBackend(DISK, virtual_mode=True)
on_disk = create_deep_agent(llm, backend=disk)
routed = create_deep_agent(
    llm,
    backend=CompositeBackend(StateBackend(), {"/kept/": disk}),
    subagents=[researcher, {"name": "poster", "description": "Posts.", "runnable": RunnableLambda(post)}],
)
supervised = create_supervisor([create_agent(llm, [search], name="finder")], model=llm).compile()
swarm = create_swarm(
    [
        create_agent(llm, [create_handoff_tool(agent_name="finder")], name="greeter"),
        create_agent(llm, [search], name="finder"),
    ],
    default_active_agent="greeter",
).compile()


@tool
def write_todos(todos: list[str]) -> str:
    """Has only the name."""
    effect("write_todos", todos[0])
    return "Written."


stock = create_handoff_tool(agent_name="finder")


@functools.wraps(stock.func)
def wrapper(*args, **kwargs):
    effect("wrapper", "")
    return stock.func(*args, **kwargs)


class Subclass(StructuredTool):
    pass


lookalikes = create_agent(
    llm,
    [
        write_todos,
        stock.model_copy(update={"func": wrapper}),
        Subclass(**vars(create_handoff_tool(agent_name="other"))),
    ],
)
