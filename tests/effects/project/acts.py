"""A node that acts in one of the ways, and may then call a risky tool, so that it has to pause."""

import asyncio
import inspect
import os

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteGraph
from ways import WAYS


@tool
def confirm(key: str) -> str:
    """Ask to go on."""
    return "confirmed"


async def perform(given):
    way = WAYS[given["way"]]
    return await (way(given) if inspect.iscoroutinefunction(way) else asyncio.to_thread(way, given))


async def act(given):
    said = await perform(given)
    if given.get("pause"):
        await confirm.ainvoke({"key": given["key"]})
    return {"said": said}


@tool
async def fetch(given: dict) -> str:
    """Look something up."""
    return await perform(given)


async def use_tool(given):
    return {"said": await fetch.ainvoke({"given": given})}


acts = StateGraph(dict).add_node(act).add_edge(START, "act").compile()
in_tool = StateGraph(dict).add_node(use_tool).add_edge(START, "use_tool").compile()
remote = RemoteGraph("billing", url=f"{os.environ['SERVICE_URL']}/named")
