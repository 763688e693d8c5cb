"""The agents that come with the console."""

from collections.abc import Callable
from dataclasses import dataclass

from langgraph.pregel import Pregel

from console.agents import support
from console.policy.levels import Risk


@dataclass(frozen=True)
class ReferenceAgent:
    description: str
    build: Callable[[], Pregel]
    risks: dict[str, Risk]  # The classes that its tools get when they are first registered.


REFERENCE_AGENTS: dict[str, ReferenceAgent] = {
    "support": ReferenceAgent(
        description="Answers the demo shop's customers on orders and products, or hands over to a person.",
        build=support.build,
        risks={
            "lookup_order": Risk.READ,
            "search_knowledge": Risk.READ,
            "add_note": Risk.WRITE,
            "refund": Risk.RISKY,
            "cancel_order": Risk.RISKY,
        },
    ),
}
