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

from console.agents.defined.context import numbered_list
from console.agents.defined.graph_parts import GraphParts
from console.agents.defined.prompting import system_prompt, wrap_tool_results
from console.agents.untrusted import wrap_untrusted
from console.config.schema.definition import ResolvedDefinition
from console.memory.nodes import Remembering
from console.policy.answers import strip_reasoning
from console.policy.mcp_names import tool_names
from console.protocol.keys import INITIAL_RULE

MAX_STEPS = 6
MAX_REVISIONS = 2
DEBATE_ROUNDS = 2

Finding = dict[str, str]  # {by, text}


def _gathered(old: list[Finding], new: list[Finding] | None) -> list[Finding]:
    """Append each parallel branch's findings. None resets the list for a new task."""
    return [] if new is None else [*old, *new]


class Answer(MessagesState):
    structured_response: Any


class State(Answer):
    memories: list[str]
    said: str
    findings: Annotated[list[Finding], _gathered]
    steps: list[str]


def react(parts: GraphParts) -> Pregel:
    instruction = (
        "Give work to your team's members, side by side where you can, and combine what they report."
    )
    memory = Remembering(parts.small, parts.definition.memory) if parts.remembers else None
    return parts.agent(instruction if parts.members else "", outermost=memory)


def member_tools(definition: ResolvedDefinition, members: dict[str, Pregel]) -> list[BaseTool]:
    def as_tool(name: str, member: str) -> BaseTool:
        graph = members[member]

        async def consult(request: str) -> str:
            return await _run_agent(graph, [HumanMessage(request)])

        role = definition.team[member].parts["role"]
        description = f"Give work to {member}, who sees nothing but your request. {role}"
        rule = {INITIAL_RULE: {"risk": "read"}}  # The member's own calls are gated by its own rules.
        return StructuredTool.from_function(
            coroutine=consult, name=name, description=description[:1000], metadata=rule
        )

    names = tool_names([(member, f"ask_{member}") for member in members], ())
    return [as_tool(name, member) for (member, _), name in names.items()]


def plan(parts: GraphParts) -> Pregel:
    worker = parts.agent(
        "Do only the step that you are given, and report what you found or did.", is_final=False
    )
    tools = ", ".join(tool.name for group in parts.groups.values() for tool in group) or "none"
    instruction = (
        f"Write a numbered plan of at most {MAX_STEPS} steps, one on each line. The tools are: {tools}."
    )

    async def make_plan(state: State) -> dict[str, Any]:
        text = await _call_model(parts, state, instruction)
        return {"steps": re.findall(r"^\W*\d+[.)、]\s*(\S.*)", text, re.MULTILINE)[:MAX_STEPS] or [text]}

    async def execute(state: State) -> dict[str, Any]:
        step = state["steps"][len(state["findings"])]
        steps, findings = numbered_list(state["steps"]), _format_findings(state["findings"])
        notes = f"The plan:\n{steps}\n\n{findings}\n\nYour step: {step}"
        return {"findings": [{"by": step, "text": await _run_agent(worker, state["messages"], state, notes)}]}

    graph = _base_graph(
        parts, "plan", "The plan has been carried out. Answer from its findings; repeat no action."
    )
    graph.add_node("plan", make_plan).add_node(execute).add_edge("plan", "execute")
    graph.add_conditional_edges(
        "execute",
        lambda s: "execute" if len(s["findings"]) < len(s["steps"]) else "answer",
        ["execute", "answer"],
    )
    return graph.compile()


def reflect(parts: GraphParts) -> Pregel:
    instruction = (
        "Review your last answer against your prompt. If it is sound, reply OK alone. "
        "If not, list its faults."
    )

    async def critique(state: State) -> dict[str, Any]:
        if len(state["findings"]) == MAX_REVISIONS:
            return {}
        text = await _call_model(parts, state, instruction, HumanMessage("Review the answer above."))
        if re.fullmatch(r"\W*(ok\W*)?", text, re.IGNORECASE):
            return {}
        feedback = HumanMessage(
            f"A review found these faults. Answer again; repeat no action.\n{text}", name="review"
        )
        return {"messages": [feedback], "findings": [{"by": "review", "text": text}]}

    graph = (
        _base_graph(parts, "answer", "", last="critique").add_node(critique).add_edge("answer", "critique")
    )
    done = "remember" if parts.remembers else END
    graph.add_conditional_edges(
        "critique", lambda s: "answer" if s["messages"][-1].name == "review" else done, ["answer", done]
    )
    return graph.compile()


def pipeline(parts: GraphParts) -> Pregel:
    stages = [_node_name(name) for name in parts.members]
    graph = _base_graph(
        parts, stages[0], "Your team has worked in stages. Give the last stage's result as the answer."
    )
    for name, stage in zip(parts.members, stages, strict=True):
        graph.add_node(stage, _member_node(parts, name, "Take the work on from the stages before you."))
    for stage, following in pairwise([*stages, "answer"]):
        graph.add_edge(stage, following)
    return graph.compile()


def debate(parts: GraphParts) -> Pregel:
    speakers = [_node_name(name) for name in parts.members]
    graph = _base_graph(parts, "round", "You judge a debate. Weigh the arguments, and give the answer.")
    graph.add_node("round", lambda state: {})
    for name, speaker in zip(parts.members, speakers, strict=True):
        graph.add_node(
            speaker, _member_node(parts, name, "Argue your view, and answer the others' if there are any.")
        )
    graph.add_edge(speakers, "round")
    graph.add_conditional_edges(
        "round",
        lambda s: speakers if len(s["findings"]) < DEBATE_ROUNDS * len(speakers) else "answer",
        [*speakers, "answer"],
    )
    return graph.compile()


BY_NAME: dict[str, Callable[[GraphParts], Pregel]] = {
    "react": react,
    "supervisor": react,
    "plan": plan,
    "reflect": reflect,
    "pipeline": pipeline,
    "debate": debate,
}


def _base_graph(
    parts: GraphParts, first: str, instruction: str, *, last: str = "answer"
) -> StateGraph[Any, Any, Any, Any]:
    """Build begin → `first` … answer → remember. A pattern with another `last` node adds its exit edges."""
    lead = parts.agent(instruction)
    memory = Remembering(parts.small, parts.definition.memory) if parts.remembers else None

    async def begin(state: State) -> dict[str, Any]:
        return {"findings": None, **(await memory.abefore_agent(state) if memory else {})}

    async def answer(state: State) -> dict[str, Any]:
        notes = _format_findings(state["findings"]) if last == "answer" else ""
        result = await lead.ainvoke({**state, "notes": notes})
        # Replace all messages, since the agent may have summarised old turns.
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


def _member_node(parts: GraphParts, name: str, instruction: str) -> Any:
    member = parts.members[name]

    async def work(state: State) -> dict[str, Any]:
        conversation = [
            message
            for message in state["messages"]
            if message.type != "tool" and not getattr(message, "tool_calls", None)
        ]
        brief = HumanMessage(f"{instruction}\n\n{_format_findings(state['findings'])}".strip(), name="team")
        return {"findings": [{"by": name, "text": await _run_agent(member, [*conversation, brief])}]}

    return work


def _node_name(member: str) -> str:
    return "ask " + member.replace(":", "꞉").replace("|", "¦")  # LangGraph reserves these two characters.


async def _run_agent(agent: Pregel, messages: list[AnyMessage], state: Any = None, notes: str = "") -> str:
    extras = {"notes": notes, "memories": state.get("memories", [])} if state else {}
    return str((await agent.ainvoke({"messages": messages, **extras}))["messages"][-1].text)


async def _call_model(parts: GraphParts, state: State, instruction: str, *after: AnyMessage) -> str:
    system = system_prompt(parts.definition, instruction, state.get("memories", []), is_final=bool(after))
    reply = await parts.large.ainvoke([system, *wrap_tool_results(state["messages"]), *after])
    return strip_reasoning(reply.text)


def _format_findings(findings: list[Finding]) -> str:
    return "\n\n".join(f"{finding['by']}:\n{wrap_untrusted(finding['text'])}" for finding in findings)
