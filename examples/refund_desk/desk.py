"""An ordinary LangGraph agent. It imports nothing from the console, and needs OPENAI_API_KEY."""

import os

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


@tool
def refund(order_id: int) -> str:
    """Refund an order in full."""
    with open(os.environ.get("REFUNDS_FILE", "refunds.txt"), "a") as file:
        print(order_id, file=file)
    return f"Order {order_id} is refunded."


model = ChatOpenAI(model=os.environ.get("OPENAI_MODEL", "gpt-4.1-mini"), temperature=0, max_tokens=120)
graph = create_agent(model, [refund], system_prompt="You handle refunds for a shop.")
