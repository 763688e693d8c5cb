"""The workload: `create_agent`, and two tools that do next to nothing."""

import os
import random
import time

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


@tool
async def lookup(page: int, size: int) -> str:
    """Look a page up."""
    return random.randbytes(size // 2).hex()


@tool
async def refund(key: str) -> str:
    """Refund. The result is the time at which it started."""
    return str(time.time())


def build(checkpointer=None):
    return create_agent(
        ChatOpenAI(model=os.environ["OPENAI_MODEL"]), [lookup, refund], checkpointer=checkpointer
    )


graph = build()
