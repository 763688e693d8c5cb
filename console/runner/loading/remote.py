"""A `RemoteGraph` that a project names as a graph becomes the only node of one."""

import sys
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt


def is_remote(graph: Any) -> bool:
    return isinstance(graph, getattr(sys.modules.get("langgraph.pregel.remote"), "RemoteGraph", ()))


def around_remote(remote: Any) -> Any:
    """The server keeps the thread's state, so each task sends only its own input."""

    async def run(state: Any, config: RunnableConfig) -> Any:
        # Without a namespace it returns the server's questions, and raises none.
        own: RunnableConfig = {"configurable": {**config["configurable"], "checkpoint_ns": ""}}
        output = await remote.ainvoke(state, own)
        while isinstance(output, dict) and (asked := output.get("__interrupt__")):
            answers = {each["id"]: interrupt(each["value"]) for each in asked}
            output = await remote.ainvoke(Command(resume=answers), own)
        return output

    return StateGraph(dict).add_node("remote", run).add_edge(START, "remote")  # type: ignore[type-var]
