"""The stand-in's fallback reply, for agents that it has no rules for."""

from console.demo.stand_in.chat import Reply, Request
from console.demo.stand_in.memory import recalled_facts

_ADVICE = (
    "To use a real model, set OPENAI_API_KEY, or give the provider “default” an address and a key under "
    "Providers."
)


def answer(request: Request) -> Reply:
    disclaimer = "I am the demo's rule-based stand-in, not a model, so I cannot follow this agent's prompt."
    # A text reply would fail the agent's checks three times, and the stop reason would blame the answer.
    has_checks = any(f"## {part} of the answer" in request.system for part in ("Schema", "Sections"))
    if has_checks and request.offers("give_up"):
        return Reply(tool="give_up", args={"reason": f"{disclaimer} {_ADVICE}"})
    tools = ", ".join(f"`{tool.function.name}`" for tool in request.tools or [])
    offered = f" I was offered these tools, and used none: {tools}." if tools else ""
    remembered = (
        f"\n\nI remember that you said: {' '.join(facts)}" if (facts := recalled_facts(request)) else ""
    )
    return Reply(f"{disclaimer}{offered}{remembered}\n\n{_ADVICE}")
