"""Builds a graph from a plan, so that a test can make up graphs and then change them.

A plan is {"kind", "name", "parts"}. A `note` or a `refund` has a `key` in place of parts.
"""

from kit import effect
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

GO = {"messages": [("user", "go")]}


@tool
def note(key: str, text: str) -> str:
    """Write a note."""
    effect("note", key)
    return "noted"


@tool
def refund(key: str, text: str) -> str:
    """Give money back."""
    effect("refund", key)
    return "refunded"


class OneCallATurn(BaseChatModel):
    calls: list

    @property
    def _llm_type(self):
        return "planned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = sum(message.type == "tool" for message in messages)
        calls = [call | {"id": f"call-{turn}"} for call in self.calls[turn : turn + 1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("done", tool_calls=calls))])


def perform(plan):
    """Graphs inside it are built as it runs, where no look at the code can find them."""
    if plan["kind"] in ("note", "refund"):
        {"note": note, "refund": refund}[plan["kind"]].invoke(arguments(plan))
    elif plan["kind"] == "code":
        for part in plan["parts"]:
            perform(part)
    else:
        build(plan).invoke(GO)


def arguments(plan):
    return {"key": plan["key"], "text": plan.get("text", "")}


def node(plan):
    return lambda state: perform(plan)


def with_nodes(plan):
    graph = StateGraph(MessagesState)
    for part in plan["parts"]:
        graph.add_node(part["name"], node(part))
    return graph, [part["name"] for part in plan["parts"]]


def line(plan):
    graph, names = with_nodes(plan)
    for before, name in zip([START, *names], names, strict=False):
        graph.add_edge(before, name)
    return graph.compile()


def join(plan):
    """The last part waits for the others. The first starts a step ahead of them, unless it is alone."""
    graph, (first, *others, last) = with_nodes(plan)
    graph.add_edge(START, first).add_node("idle", lambda state: None).add_edge(START, "idle")
    for name in others:
        graph.add_edge("idle", name)
    return graph.add_edge([first, *others], last).compile()


def fan(plan):
    graph, (*branches, last) = with_nodes(plan)
    for name in branches:
        graph.add_edge(START, name).add_edge(name, last)
    return graph.compile()


def sends(plan):
    graph, names = with_nodes(plan)
    return graph.add_conditional_edges(START, lambda state: [Send(name, state) for name in names]).compile()


def tasks(plan):
    def as_task(part):
        def work():
            perform(part)

        work.__name__ = work.__qualname__ = part["name"]
        return task(work)

    @entrypoint()
    def main(state):
        for part in plan["parts"]:
            as_task(part)().result()

    return main


def agent(plan):
    parts = {part["name"]: part for part in plan["parts"]}

    @tool
    def delegate(to: str) -> str:
        """Have a colleague do it."""
        perform(parts[to])
        return "delegated"

    calls = [
        {"name": part["kind"], "args": arguments(part)}
        if "key" in part
        else {"name": "delegate", "args": {"to": part["name"]}}
        for part in plan["parts"]
    ]
    middleware = [before_model(name=name)(lambda state, runtime: None) for name in plan.get("middleware", ())]
    return create_agent(OneCallATurn(calls=calls), [note, refund, delegate], middleware=middleware)


def build(plan):
    return {each.__name__: each for each in (line, join, fan, sends, tasks, agent)}[plan["kind"]](plan)
