"""Recording the agents and tools that the code holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from console.actions.tool_calls import Definition
from console.models import Agent, ToolRule
from console.policy.values import shown


@dataclass(frozen=True)
class Contents:
    """What was found in a graph."""

    input_schema: dict[str, Any] = field(default_factory=dict)
    tools: Mapping[str, Definition] = field(default_factory=dict)
    nodes: Collection[str] = ()
    outline: dict[str, Any] = field(default_factory=dict)


@transaction.atomic
def register_agent(
    name: str, source: str, description: str, found: Contents | str, risks: Mapping[str, str] | None = None
) -> None:
    """`found` is text if the graph did not load. What an administrator has set is left as it is."""
    agent, _ = Agent.objects.select_for_update(no_key=True).get_or_create(name=name)
    agent.source, agent.description = source, agent.description or description
    agent.load_error = shown(found) if isinstance(found, str) else ""
    if isinstance(found, Contents):
        agent.input_schema, agent.outline = found.input_schema, found.outline
        for tool, definition in found.tools.items():
            first = {**vars(definition), "risk": (risks or {}).get(tool, "")}
            agent.rules.update_or_create(
                kind=ToolRule.Kind.TOOL, name=tool, defaults=vars(definition), create_defaults=first
            )
        nodes = [ToolRule(agent=agent, kind=ToolRule.Kind.NODE, name=node) for node in found.nodes]
        ToolRule.objects.bulk_create(nodes, ignore_conflicts=True)
    agent.save()


def retire_agents(*, keeping: Collection[str]) -> None:
    """An agent whose graph is gone keeps its history, and takes no new tasks."""
    gone = Agent.objects.filter(source=Agent.Source.GRAPHS).exclude(name__in=keeping)
    gone.update(load_error="Its graph is no longer listed in langgraph.json.")
