"""The patterns, each one small graph. All but ReAct gather notes, from which a last step answers."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.pregel import Pregel

from console.agents.defined.briefing import marked, system_prompt
from console.agents.defined.context import numbered
from console.agents.defined.kit import Kit
from console.agents.defined.memory import Remembering
from console.agents.steps import untrusted
from console.policy.answers import without_thoughts
from console.policy.definition import Resolved
from console.policy.mcp import tool_names
from console.tools.context import FIRST_RULE

MOST_STEPS = 6
MOST_REVISIONS = 2
DEBATE_ROUNDS = 2

Finding = dict[str, str]  # {by, text}


def _gathered(old: list[Finding], new: list[Finding] | None) -> list[Finding]:
    """Branches that run side by side each add theirs. None starts a new task's list."""
    return [] if new is None else [*old, *new]


class Answer(MessagesState):
    structured_response: Any


class State(Answer):
    memories: list[str]
    said: str
    findings: Annotated[list[Finding], _gathered]
    steps: list[str]


def react(kit: Kit) -> Pregel:
    duty = "Give work to your team's members, side by side where you can, and combine what they report."
    memory = Remembering(kit.small, kit.definition.memory) if kit.remembers else None
    return kit.agent(duty if kit.members else "", outermost=memory)


def member_tools(definition: Resolved, members: dict[str, Pregel]) -> list[BaseTool]:
    def as_tool(name: str, member: str) -> BaseTool:
        graph = members[member]

        async def consult(request: str) -> str:
            return await _reply(graph, [HumanMessage(request)])

        about = f"Give work to {member}, who sees nothing but your request. {definition.team[member].parts['role']}"
        rule = {FIRST_RULE: {"risk": "read"}}  # The member's own calls are gated by its own rules.
        return StructuredTool.from_function(
            coroutine=consult, name=name, description=about[:1000], metadata=rule
        )

    names = tool_names([(member, f"ask_{member}") for member in members], ())
    return [as_tool(name, member) for (member, _), name in names.items()]


def plan(kit: Kit) -> Pregel:
    worker = kit.agent(
        "Do only the step that you are given, and report what you found or did.", answers=False
    )
    tools = ", ".join(tool.name for group in kit.groups.values() for tool in group) or "none"
    duty = f"Write a numbered plan of at most {MOST_STEPS} steps, one on each line. The tools are: {tools}."

    async def make_plan(state: State) -> dict[str, Any]:
        text = await _think(kit, state, duty)
        return {"steps": re.findall(r"^\W*\d+[.)、]\s*(\S.*)", text, re.MULTILINE)[:MOST_STEPS] or [text]}

    async def execute(state: State) -> dict[str, Any]:
        step = state["steps"][len(state["findings"])]
        notes = f"The plan:\n{numbered(state['steps'])}\n\n{_notes(state['findings'])}\n\nYour step: {step}"
        return {"findings": [{"by": step, "text": await _reply(worker, state["messages"], state, notes)}]}

    graph = _frame(kit, "plan", "The plan has been carried out. Answer from its findings; repeat no action.")
    graph.add_node("plan", make_plan).add_node(execute).add_edge("plan", "execute")
    graph.add_conditional_edges(
        "execute",
        lambda s: "execute" if len(s["findings"]) < len(s["steps"]) else "answer",
        ["execute", "answer"],
    )
    return graph.compile()


def reflect(kit: Kit) -> Pregel:
    duty = "Review your last answer against your prompt. If it is sound, reply OK alone. If not, list its faults."

    async def critique(state: State) -> dict[str, Any]:
        if len(state["findings"]) == MOST_REVISIONS:
            return {}
        text = await _think(kit, state, duty, HumanMessage("Review the answer above."))
        if re.fullmatch(r"\W*(ok\W*)?", text, re.IGNORECASE):
            return {}
        told = HumanMessage(
            f"A review found these faults. Answer again; repeat no action.\n{text}", name="review"
        )
        return {"messages": [told], "findings": [{"by": "review", "text": text}]}

    graph = _frame(kit, "answer", "", last="critique").add_node(critique).add_edge("answer", "critique")
    done = "remember" if kit.remembers else END
    graph.add_conditional_edges(
        "critique", lambda s: "answer" if s["messages"][-1].name == "review" else done, ["answer", done]
    )
    return graph.compile()


def pipeline(kit: Kit) -> Pregel:
    stages = [_node_name(name) for name in kit.members]
    graph = _frame(
        kit, stages[0], "Your team has worked in stages. Give the last stage's result as the answer."
    )
    for name, stage in zip(kit.members, stages, strict=True):
        graph.add_node(stage, _member_node(kit, name, "Take the work on from the stages before you."))
    for stage, following in pairwise([*stages, "answer"]):
        graph.add_edge(stage, following)
    return graph.compile()


def debate(kit: Kit) -> Pregel:
    speakers = [_node_name(name) for name in kit.members]
    graph = _frame(kit, "round", "You judge a debate. Weigh the arguments, and give the answer.")
    graph.add_node("round", lambda state: {})
    for name, speaker in zip(kit.members, speakers, strict=True):
        graph.add_node(
            speaker, _member_node(kit, name, "Argue your view, and answer the others' if there are any.")
        )
    graph.add_edge(speakers, "round")
    graph.add_conditional_edges(
        "round",
        lambda s: speakers if len(s["findings"]) < DEBATE_ROUNDS * len(speakers) else "answer",
        [*speakers, "answer"],
    )
    return graph.compile()


BY_NAME: dict[str, Callable[[Kit], Pregel]] = {
    "react": react,
    "supervisor": react,
    "plan": plan,
    "reflect": reflect,
    "pipeline": pipeline,
    "debate": debate,
}


def _frame(kit: Kit, first: str, duty: str, *, last: str = "answer") -> StateGraph[Any, Any, Any, Any]:
    """begin → `first` … answer → remember. A `last` of the pattern's own draws its own way out."""
    lead, memory = kit.agent(duty), Remembering(kit.small, kit.definition.memory) if kit.remembers else None

    async def begin(state: State) -> dict[str, Any]:
        return {"findings": None, **(await memory.abefore_agent(state) if memory else {})}

    async def answer(state: State) -> dict[str, Any]:
        notes = _notes(state["findings"]) if last == "answer" else ""
        result = await lead.ainvoke({**state, "notes": notes})
        # All of them, since the agent may have replaced old turns with their summary.
        return {**result, "messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *result["messages"]]}

    graph: StateGraph[Any, Any, Any, Any] = StateGraph(
        State, input_schema=MessagesState, output_schema=Answer
    )
    graph.add_node(begin).add_node(answer).add_edge(START, "begin").add_edge("begin", first)
    if memory:
        graph.add_node("remember", memory.aafter_agent)
    if memory and last == "answer":
        graph.add_edge("answer", "remember")
    return graph


def _member_node(kit: Kit, name: str, duty: str) -> Any:
    member = kit.members[name]

    async def work(state: State) -> dict[str, Any]:
        said = [
            one for one in state["messages"] if one.type != "tool" and not getattr(one, "tool_calls", None)
        ]
        brief = HumanMessage(f"{duty}\n\n{_notes(state['findings'])}".strip(), name="team")
        return {"findings": [{"by": name, "text": await _reply(member, [*said, brief])}]}

    return work


def _node_name(member: str) -> str:
    return "ask " + member.replace(":", "꞉").replace("|", "¦")  # LangGraph keeps these two for itself.


async def _reply(agent: Pregel, messages: list[AnyMessage], state: Any = None, notes: str = "") -> str:
    extras = {"notes": notes, "memories": state.get("memories", [])} if state else {}
    return str((await agent.ainvoke({"messages": messages, **extras}))["messages"][-1].text)


async def _think(kit: Kit, state: State, duty: str, *after: AnyMessage) -> str:
    system = system_prompt(kit.definition, duty, state.get("memories", []), answers=bool(after))
    reply = await kit.large.ainvoke([system, *marked(state["messages"]), *after])
    return without_thoughts(reply.text)


def _notes(findings: list[Finding]) -> str:
    return "\n\n".join(f"{finding['by']}:\n{untrusted(finding['text'])}" for finding in findings)
