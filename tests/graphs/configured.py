"""Graphs whose behaviour comes from their version's configuration."""

from kit import TOOLS, llm, lookup, note, refund, request, say
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


class Sorted(MessagesState):
    intent: str
    turns: int


def _serve(state, config):
    """A request is a verb and a key."""
    settings, (verb, key) = config["configurable"], request(state).split()
    if settings.get("fails"):
        raise RuntimeError("This version is broken.")
    verb = settings.get("takes", {}).get(verb, verb)
    said = [settings.get("greeting", "Hello"), lookup.invoke({"key": key})]
    if verb == "note":
        said.append(note.invoke({"key": key}))
    if verb == "refund":
        said.append(refund.invoke({"key": key, "amount": settings.get("amount", 10)}))
    turns = state.get("turns", 0) + 1
    return {"intent": verb, "turns": turns, **say(", ".join([*said, f"turn {turns}"]))}


counter = StateGraph(Sorted, input_schema=MessagesState).add_node("serve", _serve).add_edge(START, "serve")


def _think(state, config):
    prompt = [("system", config["configurable"].get("prompt", "Help.")), *state["messages"]]
    return {"messages": [llm().bind_tools(TOOLS).invoke(prompt)]}


prompted = StateGraph(MessagesState).add_node("think", _think).add_node("tools", ToolNode(TOOLS))
prompted.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
