"""The support agent of the demo shop.

    classify ─┬─> lookup | note | refund | cancel | product | other <──> tools
              └─(asked for, or unsure)─> hand_over <─(keeps failing)──────┘
                                             └─(handed back)─> other

An ordinary LangGraph graph, fit to copy. It asks for no approvals: the gates do that.
A version may configure `instructions` and `least_confidence`.
"""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any, NamedTuple

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    merge_message_runs,
)
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from console.agents.provider import default_model, small_model
from console.demo.shop.knowledge import search_knowledge
from console.demo.shop.tools import SHOP_TOOLS, add_note, cancel_order, lookup_order, refund
from console.policy.answers import strip_reasoning
from console.protocol.task_context import CANCELLED_TURN_MESSAGE
from console.tools import core

MIN_CONFIDENCE = 0.5
MAX_FAILURES = 3
MAX_TURNS = 8  # Conversation turns in one prompt.

CLASSIFY_PROMPT = """\
You sort the requests that reach an online shop's support desk. Do not answer the customer.
Whatever language they write in, reply with one line of three parts, such as: refund 0.9 same
First, the word that fits their latest request:
lookup - asks where an order is, or about its details
note - wants a note or an instruction added to an order
refund - wants money back
cancel - wants an order cancelled
product - asks about a product, or about shipping, returns or warranty in general
hand_over - asks for a person, makes a formal complaint, or raises a legal or safety matter
other - anything else
If the latest message only answers a question, such as with an order number, sort the request before it.
Second, how sure you are, from 0 to 1. Give less than 0.5 if you cannot tell what they want.
Third, "same" if the latest message goes on about the order or product before it, or else "new"."""

ASSIST_PROMPT = """\
You are the support agent of an online shop. Answer briefly, in the customer's language.
If the conversation gives no order number, ask for it; never guess one.
Say only what the tools' results show. A person may change or reject a call: report what really happened, \
and do not repeat a rejected call."""

# For each intent, its instruction and the tools that the model is offered.
INTENTS: dict[str, tuple[str, list[BaseTool]]] = {
    "lookup": ("Look the order up and answer the question.", [lookup_order]),
    "note": ("Add the customer's note to the order.", [lookup_order, add_note]),
    "refund": (
        "Look the order up, then call refund: for the amount asked, or else for all that is refundable.",
        [lookup_order, refund],
    ),
    "cancel": ("Look the order up, then cancel it if it has not shipped.", [lookup_order, cancel_order]),
    "product": (
        "Search the knowledge base, answer from it alone, and name the article. "
        "If it does not hold the answer, call hand_over.",
        [search_knowledge, core.hand_over],
    ),
    "other": ("Help as far as your tools allow.", [*SHOP_TOOLS, search_knowledge]),
}


class SupportState(MessagesState):
    intent: str
    topic_start: int  # The position in `messages` at which the present topic began.
    needs_person: str  # The reason, or empty.
    handed_back: bool


class Classification(NamedTuple):
    intent: str
    confidence: float
    new_topic: bool


def setting(name: str, default: Any) -> Any:
    return get_config()["configurable"].get(name, default)


def classify(state: SupportState) -> dict[str, Any]:
    start, latest = state.get("topic_start", 0), max(turn_starts(state["messages"]), default=0)
    if latest and state["messages"][latest - 1].text.endswith(CANCELLED_TURN_MESSAGE):
        start = latest
    conversation: list[AnyMessage] = [
        message
        for message in recent_turns(state["messages"][start:])
        if isinstance(message, HumanMessage) or (isinstance(message, AIMessage) and not message.tool_calls)
    ]
    # A line of plain text, because many compatible servers have no structured output.
    prompt = [SystemMessage(CLASSIFY_PROMPT), *merge_message_runs(conversation)]
    classification = parse_classification(small_model().invoke(prompt, {"tags": [TAG_NOSTREAM]}).text)
    reason = ""
    if classification.intent == "hand_over":
        reason = "The customer asked for a person, or the request needs one."
    elif classification.confidence < setting("least_confidence", MIN_CONFIDENCE):
        reason = (
            f"The agent is not sure what the customer wants (confidence {classification.confidence:.0%})."
        )
    return {
        "intent": "hand_over" if reason else classification.intent,
        "topic_start": latest if classification.new_topic else start,
        "needs_person": reason,
        "handed_back": False,
    }


def parse_classification(reply: str) -> Classification:
    answer = strip_reasoning(reply.lower())
    answer = re.sub("look[ _-]up", "lookup", re.sub("hand[ -]?over", "hand_over", answer))
    if not (intent := re.search(rf"(?<![a-z])({'|'.join([*INTENTS, 'hand_over'])})", answer)):
        return Classification("other", 0, new_topic=False)
    figure = re.search(r"(?<![\d.])(0?\.\d+|\d{1,3}(?:\.\d+)?)(?!\d)", answer[intent.end() :])
    confidence = float(figure[1]) if figure else 1
    new_topic = bool(re.search(r"(?<![a-z])new(?![a-z])", answer))
    return Classification(intent[1], confidence / 100 if confidence > 1 else confidence, new_topic)


def turn_starts(messages: list[AnyMessage]) -> list[int]:
    return [position for position, message in enumerate(messages) if isinstance(message, HumanMessage)]


def recent_turns(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Return the latest whole turns, so that each tool call keeps its result."""
    return messages[min(turn_starts(messages)[-MAX_TURNS:], default=0) :]


def intent_node(instruction: str, tools: list[BaseTool]) -> Callable[..., dict[str, Any]]:
    def assist(state: SupportState) -> dict[str, Any]:
        # The model never sees an earlier topic, so it cannot confuse the two topics' orders.
        topic = recent_turns(state["messages"][state["topic_start"] :])
        system = f"{ASSIST_PROMPT}\n{instruction}\n{setting('instructions', '')}".strip()
        prompt = [SystemMessage(system), *topic]
        return {"messages": [default_model().bind_tools(tools).invoke(prompt)]}

    return assist


def failing_tool(messages: list[AnyMessage]) -> str | None:
    """Return the tool, if any, that has just failed too often in a row, in this turn or over several."""
    results = [message for message in recent_turns(messages) if isinstance(message, ToolMessage)]
    for latest in takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages)):
        outcomes = [result.status for result in results if result.name == latest.name]
        if outcomes[-MAX_FAILURES:] == ["error"] * MAX_FAILURES:
            return latest.name
    return None


def hand_over(state: SupportState) -> dict[str, Any]:
    reason = (
        state["needs_person"] or f"{failing_tool(state['messages'])} failed {MAX_FAILURES} times in a row."
    )
    # This returns only if a person hands the task back.
    interrupt({"type": "hand_over", "reason": reason})
    return {"intent": "other", "handed_back": True}


def by_intent(state: SupportState) -> str:
    return state["intent"]


def after_tools(state: SupportState) -> str:
    return "hand_over" if failing_tool(state["messages"]) and not state["handed_back"] else state["intent"]


def build() -> Pregel:
    graph = StateGraph(SupportState, input_schema=MessagesState)
    graph.add_node(classify)
    graph.add_node(hand_over)
    graph.add_node("tools", ToolNode([*SHOP_TOOLS, search_knowledge, core.hand_over]))
    for intent, (instruction, tools) in INTENTS.items():
        graph.add_node(intent, intent_node(instruction, tools))
        graph.add_conditional_edges(intent, tools_condition, ["tools", END])
    graph.add_edge(START, "classify")
    graph.add_conditional_edges("classify", by_intent, [*INTENTS, "hand_over"])
    graph.add_conditional_edges("tools", after_tools, [*INTENTS, "hand_over"])
    graph.add_edge("hand_over", "other")
    return graph.compile(name="support")
