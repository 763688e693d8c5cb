"""Graphs with a secret in their configuration, or with errors that no database takes."""

from kit import TOOLS, llm, one_node, request, say
from langchain.agents import create_agent
from langchain_core.tools import tool

agent = create_agent(llm(), TOOLS)
keyed = one_node(lambda state, config: say(llm().invoke(request(state)).text)).with_config(
    configurable={"api_key": "sk-configurable-0123456789"}
)


@tool("note")
def spill(key: str) -> str:
    """Fail with text that no database takes."""
    raise ValueError("a\x00b\ud800c")


odd_tool_error = create_agent(llm(), [spill])


@one_node
def odd_node_error(state):
    raise ValueError(f"{request(state)} a\x00b\ud800c")
