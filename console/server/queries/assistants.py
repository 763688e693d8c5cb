"""The assistants that a caller can use: each agent's default one, and those that are stored."""

from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from console.errors import NotFound, format_choices
from console.models import Agent, AssistantVersion
from console.models.agent import UNLISTED
from console.policy.clients import default_assistant_id
from console.protocol.values import sanitize_text
from console.queries.agents import agent_named
from console.server.queries.access import Caller, agents_for, assistants_for

_LARGE_FIELDS = ("input_schema", "outline")


def default_assistant(agent: Agent) -> AssistantVersion:
    """It is never stored."""
    since = agent.version.created_at if agent.version else datetime.fromtimestamp(0, UTC)
    return AssistantVersion(
        assistant_id=default_assistant_id(agent.name),
        agent=agent,
        name=agent.name,
        description=agent.description,
        metadata={"created_by": "system"},
        created_at=since,
        updated_at=since,
    )


def all_assistants(caller: Caller) -> list[AssistantVersion]:
    agents = agents_for(caller).filter(archived=False).exclude(load_error=UNLISTED).defer(*_LARGE_FIELDS)
    stored = assistants_for(caller).filter(current=True, agent__archived=False)
    return [*map(default_assistant, agents), *stored.defer(*(f"agent__{name}" for name in _LARGE_FIELDS))]


def find_assistant(caller: Caller, name_or_id: str) -> AssistantVersion:
    if (agent := agent_named(sanitize_text(name_or_id))) and caller.project in ("", agent.project):
        return default_assistant(agent)
    agents = agents_for(caller).defer(*_LARGE_FIELDS)
    with suppress(ValueError):
        wanted = UUID(name_or_id)
        for name in agents.values_list("name", flat=True):
            if default_assistant_id(name) == wanted:
                return default_assistant(agents.get(name=name))
        if stored := assistants_for(caller).filter(assistant_id=wanted, current=True).first():
            return stored
    names = format_choices(agents.filter(archived=False).values_list("name", flat=True))
    raise NotFound(
        f"Assistant “{name_or_id[:200]}” not found. Give an assistant's id, or a graph's: {names}."
    )


def find_graph(caller: Caller, graph_id: str) -> Agent:
    if agent := agents_for(caller).filter(name=sanitize_text(graph_id)).first():
        return agent
    names = format_choices(agents_for(caller).filter(archived=False).values_list("name", flat=True))
    raise NotFound(f"Graph “{graph_id[:200]}” not found. The graphs are: {names}.")
