"""The support agent of the demo shop.

    classify ─┬─> lookup | note | refund | cancel | other <──> tools
              └─> hand_over ──(handed back)──> other

An ordinary LangGraph graph, fit to copy. It asks for no approvals: the gates do that.
"""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, merge_message_runs
from langchain_core.tools import BaseTool
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from console.agents.provider import default_model
from console.tools.shop import SHOP_TOOLS, add_note, cancel_order, lookup_order, refund

CLASSIFY_PROMPT = """\
You sort the requests that reach an online shop's support desk. Do not answer the customer.
Reply with the one word that fits their latest request, in whatever language they wrote it:
lookup - asks where an order is, or about its details
note - wants a note or an instruction added to an order
refund - wants money back
cancel - wants an order cancelled
hand_over - asks for a person, makes a formal complaint, or raises a legal or safety matter
other - anything else
If the latest message only answers a question, such as with an order number, sort the request before it."""

ASSIST_PROMPT = """\
You are the support agent of an online shop. Answer briefly, in the customer's language.
If the conversation gives no order number, ask for it; never guess one.
Say only what the tools' results show. A person may change or reject a call: report what really happened, \
and do not repeat a rejected call."""

# For each intent, its instruction and the tools that the model is offered.
DESKS: dict[str, tuple[str, list[BaseTool]]] = {
    "lookup": ("Look the order up and answer the question.", [lookup_order]),
    "note": ("Add the customer's note to the order.", [lookup_order, add_note]),
    "refund": (
        "Look the order up, then call refund: for the amount asked, or else for all that is refundable.",
        [lookup_order, refund],
    ),
    "cancel": ("Look the order up, then cancel it if it has not shipped.", [lookup_order, cancel_order]),
    "other": ("No person can take this request now. Help as far as your tools allow.", SHOP_TOOLS),
}


class SupportState(MessagesState):
    intent: str


def classify(state: SupportState) -> dict[str, Any]:
    said: list[AnyMessage] = [
        message
        for message in state["messages"]
        if isinstance(message, HumanMessage) or (isinstance(message, AIMessage) and not message.tool_calls)
    ]
    # One word of plain text, because many compatible servers have no structured output.
    prompt = [SystemMessage(CLASSIFY_PROMPT), *merge_message_runs(said)]
    reply = default_model().invoke(prompt, {"tags": [TAG_NOSTREAM]})
    return {"intent": read_intent(reply.text)}


def read_intent(reply: str) -> str:
    answer = reply.lower().rpartition("</think>")[2]
    answer = re.sub("look[ _-]up", "lookup", re.sub("hand[ -]?over", "hand_over", answer))
    found = re.search(rf"(?<![a-z])({'|'.join([*DESKS, 'hand_over'])})", answer)
    return found[1] if found else "other"


def desk(instruction: str, tools: list[BaseTool]) -> Callable[..., dict[str, Any]]:
    def assist(state: SupportState) -> dict[str, Any]:
        prompt = [SystemMessage(f"{ASSIST_PROMPT}\n{instruction}"), *state["messages"]]
        return {"messages": [default_model().bind_tools(tools).invoke(prompt)]}

    return assist


def hand_over(state: SupportState) -> dict[str, Any]:
    # This returns only if a person hands the task back.
    interrupt({"type": "hand_over", "reason": "The customer asked for a person, or the request needs one."})
    return {"intent": "other"}


def by_intent(state: SupportState) -> str:
    return state["intent"]


def build() -> Pregel:
    graph = StateGraph(SupportState, input_schema=MessagesState)
    graph.add_node(classify)
    graph.add_node(hand_over)
    graph.add_node("tools", ToolNode(SHOP_TOOLS))
    for intent, (instruction, tools) in DESKS.items():
        graph.add_node(intent, desk(instruction, tools))
        graph.add_conditional_edges(intent, tools_condition, ["tools", END])
    graph.add_edge(START, "classify")
    graph.add_conditional_edges("classify", by_intent, [*DESKS, "hand_over"])
    graph.add_conditional_edges("tools", by_intent, list(DESKS))
    graph.add_edge("hand_over", "other")
    return graph.compile(name="support")
