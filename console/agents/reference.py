"""The registry of agents that come with the console. A worker builds one's graph only once it is used."""

from collections.abc import Callable
from dataclasses import dataclass

from console.policy.levels import Risk


@dataclass(frozen=True)
class ReferenceAgent:
    build: str  # The dotted path of a function that returns its graph.
    description: str
    sample: Callable[[], str]  # Returns a request to try.
    risks: dict[str, Risk]  # The classes that its tools get when they are first registered.


REFERENCE_AGENTS: dict[str, ReferenceAgent] = {}  # By name, in the order in which to try them.
