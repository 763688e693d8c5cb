"""Making an agent's versions, and choosing the one that a task runs on."""

from typing import Any

from django.db import transaction
from django.db.models import F

from console.actions.access import Actor, require
from console.actions.audit import audit
from console.models import Agent, Thread, Version
from console.policy.roles import Verb
from console.policy.values import scrub, shown


@transaction.atomic
def add_version(
    agent: Agent, definition: dict[str, Any], *, graph: str = "", note: str = "", actor: Actor
) -> Version:
    require(actor, Verb.CONFIGURE)
    return _add(agent, definition, graph, note, actor)


def _add(agent: Agent, definition: dict[str, Any], graph: str, note: str, actor: Actor) -> Version:
    Agent.objects.select_for_update(no_key=True).values("pk").get(pk=agent.pk)
    last = agent.versions.values_list("number", flat=True).first() or 0
    version = agent.versions.create(
        number=last + 1, graph=graph, definition=scrub(definition), author=actor.username, note=shown(note)
    )
    audit("version.added", version, actor=actor, note=version.note)
    return version


@transaction.atomic
def put_in_service(version: Version, *, actor: Actor, **facts: Any) -> None:
    """New tasks run on it from now on. Those under way end on their own."""
    require(actor, Verb.STEER)
    agent = Agent.objects.select_for_update(no_key=True).get(pk=version.agent_id)
    previous = agent.version.number if agent.version else None
    # A worker examines the version, and says again if it does not load.
    Agent.objects.filter(pk=agent.pk).update(version=version, load_error="")
    version.agent.version = version
    audit("version.in_service", version, actor=actor, previous=previous, **facts)
    if not version.graph:
        _renew_teams(version, actor)


def _renew_teams(member: Version, actor: Actor) -> None:
    """A team's version holds copies of its members, so a member's change, or its rollback, makes a new one."""
    name = member.agent.name
    for team in Version.objects.filter(agent__version=F("pk"), graph="").select_related("agent"):
        members = team.definition.get("team", {})
        if members.get(name, member.definition) != member.definition and not member.definition["team"]:
            definition = team.definition | {"team": members | {name: member.definition}}
            note = f"Its member {member} went into service."
            put_in_service(_add(team.agent, definition, "", note, actor), actor=actor)


def version_for(agent: Agent, thread: Thread) -> Version | None:
    return agent.version
