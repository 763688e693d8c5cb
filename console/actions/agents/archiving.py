"""Retiring an agent without losing its tasks, versions or settings."""

from django.db import transaction

from console.actions.agents.locks import lock_agent
from console.actions.audit import audit
from console.actions.wakeups import console_changed
from console.models import Agent
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.references import require_references, require_unused


@transaction.atomic
def archive_agent(agent: Agent, *, actor: Actor) -> bool:
    """Its unfinished tasks go on, and their approvals can be decided. Return False if it was archived."""
    require(actor, Verb.CONFIGURE)
    if (agent := lock_agent(agent.pk)).archived:
        return False
    require_unused(agent)
    _set_archived(agent, True, actor)
    return True


@transaction.atomic
def unarchive_agent(agent: Agent, *, actor: Actor) -> bool:
    """Return False if it was not archived."""
    require(actor, Verb.CONFIGURE)
    if not (agent := lock_agent(agent.pk)).archived:
        return False
    if agent.version:
        require_references(agent.version)
    _set_archived(agent, False, actor)
    return True


def _set_archived(agent: Agent, archived: bool, actor: Actor) -> None:
    Agent.objects.filter(pk=agent.pk).update(archived=archived)
    audit("agent.archived" if archived else "agent.unarchived", agent, actor=actor)
    console_changed()
