"""Tools for the test graphs, which know nothing of the console. Every effect is a line in EFFECTS_FILE."""

import asyncio
import json
import os
import time
from functools import cache
from pathlib import Path
from typing import Annotated

from langchain_core.tools import BaseTool, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import interrupt


def worker_pid():
    """The parent of this runner's reaper."""
    return int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(") ")[2].split()[1])


def effect(name, key, **facts):
    with open(os.environ["EFFECTS_FILE"], "a") as file:
        file.write(
            json.dumps({"name": name, "key": key, "pid": os.getpid(), "worker": worker_pid(), **facts}) + "\n"
        )


def count(name, key):
    path = Path(os.environ["EFFECTS_FILE"])
    lines = map(json.loads, path.read_text().split("\n")[:-1])
    return sum((line["name"], line["key"]) == (name, key) for line in lines)


def released(key):
    return Path(os.environ["EFFECTS_FILE"]).with_name(f"release-{key}").exists()


def wait_for_release(key):
    while not released(key):
        time.sleep(0.02)


@cache
def llm(**options):
    return ChatOpenAI(**{"model": os.environ["OPENAI_MODEL"], **options})


def one_node(function, state=MessagesState, **options):
    return StateGraph(state).add_node("work", function, **options).add_edge(START, "work").compile()


def request(state):
    return state["messages"][-1].text


def say(text):
    return {"messages": [("ai", str(text))]}


@tool
def lookup(key: str, page: int = 0) -> str:
    """Look something up."""
    effect("lookup", key)
    return f"found {key}"


@tool
def slow_lookup(key: str) -> str:
    """Look something up, slowly."""
    effect("slow_lookup", key)
    wait_for_release(key)
    return f"found {key}"


@tool
def note(key: str) -> str:
    """Write a note."""
    effect("note", key)
    return "noted"


@tool
def slow_note(key: str) -> str:
    """Write a note, then take a while to say so."""
    effect("slow_note", key)
    wait_for_release(key)
    return "noted slowly"


@tool
async def slow_async_note(key: str) -> str:
    """Write a note, then take a while to say so."""
    effect("slow_async_note", key)
    while not released(key):
        await asyncio.sleep(0.02)
    return "noted slowly"


@tool
def refund(key: str, amount: int) -> str:
    """Give money back."""
    effect("refund", key, amount=amount)
    return f"refunded {amount}"


@tool
def wipe(key: str) -> str:
    """Delete everything."""
    effect("wipe", key)
    return "wiped"


@tool
def unclassed(key: str) -> str:
    """Nobody has said what this is."""
    effect("unclassed", key)
    return "done"


@tool
def broken_note(key: str, error: str = "ValueError") -> str:
    """Write a note, then fail."""
    effect("broken_note", key)
    raise {"ValueError": ValueError, "reset": ConnectionResetError}[error]("the pen broke")


@tool
def flaky_lookup(key: str) -> str:
    """Fail the first time."""
    effect("flaky_lookup", key)
    if count("flaky_lookup", key) == 1:
        raise ValueError("not yet")
    return "found at last"


@tool
def stateful_refund(key: str, amount: int, state: Annotated[dict, InjectedState]) -> str:
    """Give money back, knowing the conversation."""
    effect("stateful_refund", key, amount=amount, messages=len(state["messages"]))
    return "refunded"


@tool
def ask_colour(key: str) -> str:
    """Ask a person."""
    return f"{key} is {interrupt({'colour of': key})}"


@tool
def note_then_refund(key: str) -> str:
    """Make an effect of its own, then call another tool."""
    effect("note_then_refund", key)
    return refund.invoke({"key": key, "amount": 1})


@tool
def odd_text(key: str) -> str:
    """Return text that no database takes."""
    return "a\x00b\ud800c"


@tool
def keyed_note(key: str) -> str:
    """Write a note to a service that drops repeats."""
    from agentops import idempotency_key  # The one thing that a graph may want from the console.

    effect("keyed_note", key, idempotency_key=idempotency_key())
    wait_for_release(key)
    return "noted once"


class Overrider(BaseTool):
    """Its `run` never reaches BaseTool's, and its `_arun` goes back through `run`."""

    name: str = "overrider"
    description: str = "Act in an unusual way."

    def run(self, tool_input, *args, **kwargs):
        return self._run(**tool_input)

    def _run(self, key: str):
        effect("overrider", key)
        return "overridden"

    async def _arun(self, key: str):
        return self.run({"key": key})


TOOLS = [
    *(lookup, slow_lookup, note, slow_note, slow_async_note, refund, wipe, unclassed, broken_note),
    *(flaky_lookup, stateful_refund, ask_colour, note_then_refund, odd_text, keyed_note, Overrider()),
]
BY_NAME = {each.name: each for each in TOOLS}
