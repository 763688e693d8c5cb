"""A `RemoteGraph` that a project names as a graph becomes the only node of one."""

import sys
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph


def is_remote(graph: Any) -> bool:
    return isinstance(graph, getattr(sys.modules.get("langgraph.pregel.remote"), "RemoteGraph", ()))


def around_remote(remote: Any) -> Any:
    """The server keeps the thread's state, so each task sends only its own input."""

    async def run(state: Any, config: RunnableConfig) -> Any:
        return await remote.ainvoke(state, config)

    return StateGraph(dict).add_node("remote", run).add_edge(START, "remote")  # type: ignore[type-var]
