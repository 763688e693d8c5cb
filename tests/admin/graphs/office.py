"""Small graphs that between them raise every kind of card."""

import json
import os
import time
from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict


@tool
def send_mail(to: str, body: str, copies: int = 1, labels: list[str] | None = None) -> str:
    """Send an e-mail to a customer."""
    with open(os.environ["EFFECTS_FILE"], "a") as effects:
        print(json.dumps({"to": to, "body": body, "copies": copies, "labels": labels}), file=effects)
    return f"Sent: {body}"


@tool
def post_parcel(to: str) -> str:
    """Book a courier, whose server is slow."""
    time.sleep(2)
    return "Booked."


mailer = create_agent(ChatOpenAI(model="scripted"), [send_mail, post_parcel], system_prompt="You write mail.")


class Topic(TypedDict):
    topic: Any
    pages: int


class Draft(Topic):
    reply: Any


def ask(state):
    return {"reply": interrupt({"question": "Which tone?", "topic": state["topic"]})}


def publish(state):
    return {"reply": "published"}


asker = StateGraph(Draft, input_schema=Topic).add_node(ask).add_edge(START, "ask").compile()
stepper = (
    StateGraph(Draft, input_schema=Topic)
    .add_node(publish)
    .add_edge(START, "publish")
    .compile(interrupt_before=["publish"])
)
