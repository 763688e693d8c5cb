"""Builds the graph of an agent that was defined in the admin or by `apply`."""

from typing import Any

from langchain.agents import create_agent
from langgraph.pregel import Pregel

from console.agents.provider import default_model

# The classes that the console's own tools get when they are first registered.
RISKS: dict[str, str] = {}


def stamp(definition: dict[str, Any]) -> str:
    """Changes when something outside the definition, such as a server's tools, calls for a new graph."""
    return ""


def build(definition: dict[str, Any]) -> Pregel:
    return create_agent(default_model(), system_prompt="\n\n".join(definition["prompt"].values()))
