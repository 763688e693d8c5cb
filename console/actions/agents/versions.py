"""Making an agent's versions, and choosing the one that a task runs on."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from console.actions import wakeups
from console.actions.audit import audit
from console.models import Agent, Rollout, Thread, Version
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb
from console.policy.values import mask_secrets, sanitize_value
from console.queries.access import Actor, require
from console.releases.rules.canary import in_traffic_share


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
        definition=sanitize_value(definition),
        author=actor.username,
        note=mask_secrets(note),
    )
    audit("version.added", version, actor=actor, note=version.note)
    return version


def lock_agent(pk: int) -> Agent:
    """Serialize changes to an agent's versions and rollouts."""
    return Agent.objects.select_for_update(no_key=True).get(pk=pk)


@transaction.atomic
def put_in_service(version: Version, *, actor: Actor, evaluation: str = "bypassed") -> None:
    """New tasks run on this version from now on. Tasks in progress finish on their own version."""
    _switch_to(version, "version.in_service", actor, evaluation=evaluation)


@transaction.atomic
def roll_back_to(version: Version, *, actor: Actor) -> None:
    if withdrawn := _switch_to(version, "version.restored", actor, rollback=True):
        _move_backlog(withdrawn)


def _move_backlog(withdrawn: Version) -> None:
    """Move unstarted tasks to the version in service, so that the withdrawn one does not run them."""
    backlog = withdrawn.tasks.live().filter(status__in=UNFINISHED, started_at=None, origin=None)
    backlog.update(version=lock_agent(withdrawn.agent_id).version_id)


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


def end_rollout(rollout: Rollout, status: str, reason: str, *, actor: Actor) -> bool:
    """Return False if it had already ended. The caller holds the agent's lock."""
    running = Rollout.objects.running().filter(pk=rollout.pk)
    if not running.update(status=status, reason=reason, ended_at=timezone.now()):
        return False
    rollout.refresh_from_db()
    if Agent.objects.filter(canary=rollout).update(canary=None) and status != Rollout.Status.PROMOTED:
        _move_backlog(rollout.candidate)
    audit(f"{rollout.kind}.{status}", rollout.candidate, actor=actor, reason=reason)
    wakeups.console_changed()
    return True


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
                _move_backlog(team)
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


def version_for(agent: Agent, thread: Thread) -> Version | None:
    """Choose a new task's version. Without a canary this needs no query."""
    if (canary := agent.canary) is None:
        return agent.version
    last = thread.tasks.order_by("-number").values_list("version", flat=True).first()
    if last in (canary.candidate_id, agent.version_id):
        use_candidate = last == canary.candidate_id
    else:
        # Keyed by the version, so that a later, larger canary of it keeps the users that it had.
        unit = thread.requester_id if canary.per == Rollout.Per.USER else thread.pk
        use_candidate = in_traffic_share(canary.percent, canary.candidate_id, unit)
    return canary.candidate if use_candidate else agent.version
