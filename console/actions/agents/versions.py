"""Making an agent's versions, and putting one in service."""

from typing import Any

from django.db import transaction

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.audit import audit
from console.models import Agent, Rollout, Version
from console.policy.roles import Verb
from console.protocol.values import mask_secrets, sanitize_value
from console.queries.access import Actor, require
from console.queries.deployments import newest_fingerprint
from console.releases.actions.traffic import end_rollout, move_backlog


@transaction.atomic
def add_version(
    agent: Agent, definition: dict[str, Any], *, graph: str = "", note: str = "", actor: Actor
) -> Version:
    require(actor, Verb.CONFIGURE)
    return _create_version(agent, definition, graph, note, actor)


def _create_version(agent: Agent, definition: dict[str, Any], graph: str, note: str, actor: Actor) -> Version:
    lock_agent(agent.pk)
    last = agent.versions.values_list("number", flat=True).first() or 0
    version = agent.versions.create(
        number=last + 1,
        graph=graph,
        fingerprint=newest_fingerprint(graph),
        definition=sanitize_value(definition),
        author=actor.username,
        note=mask_secrets(note),
    )
    audit("version.added", version, actor=actor, note=version.note)
    return version


@transaction.atomic
def put_in_service(version: Version, *, actor: Actor, evaluation: str = "bypassed") -> None:
    """New tasks run on this version from now on. Tasks in progress finish on their own version."""
    _switch_to(version, "version.in_service", actor, evaluation=evaluation)


@transaction.atomic
def roll_back_to(version: Version, *, actor: Actor) -> None:
    if withdrawn := _switch_to(version, "version.restored", actor, rollback=True):
        move_backlog(withdrawn)


def _switch_to(
    version: Version, action: str, actor: Actor, *, rollback: bool = False, **data: Any
) -> Version | None:
    require(actor, Verb.RELEASE)
    agent = lock_agent(version.agent_id)
    previous = agent.version
    # A worker inspects the version, and sets the error again if it does not load.
    Agent.objects.filter(pk=agent.pk).update(version=version, load_error="")
    version.agent.version = version
    if previous:
        version.switches.create(previous=previous, rollback=rollback)
    audit(action, version, actor=actor, **({"previous": previous.number, **data} if previous else {}))
    for rollout in agent.rollouts.running():
        status = Rollout.Status.PROMOTED if rollout.candidate_id == version.pk else Rollout.Status.SUPERSEDED
        end_rollout(rollout, status, f"Version {version.number} went into service.", actor=actor)
    if not version.graph:
        _update_teams(version, actor, rollback=rollback)
    wakeups.console_changed()
    return previous


def _update_teams(member: Version, actor: Actor, *, rollback: bool) -> None:
    """A team's version holds copies of its members, so a member's change or rollback makes a new one."""
    if member.definition["team"]:
        return
    name, note = member.agent.name, f"Its member {member} went into service."

    def updated_definition(team: Version) -> dict[str, Any]:
        members = team.definition["team"]
        return team.definition | {"team": members | {name: member.definition} if name in members else members}

    defined = Version.objects.defined()
    drafts, superseded = list(defined.pending_drafts()), set()
    for team in defined.in_service():
        if updated_definition(team) != team.definition:
            put_in_service(
                _create_version(team.agent, updated_definition(team), "", note, actor), actor=actor
            )
            superseded.add(team.agent_id)
            if rollback:
                move_backlog(team)
    # Only an agent's newest version counts as its draft, so the draft is recreated on top.
    for draft in drafts:
        if draft.agent_id in superseded or updated_definition(draft) != draft.definition:
            _create_version(
                draft.agent,
                updated_definition(draft),
                "",
                f"Continues the draft v{draft.number}. {note}",
                actor,
            )
