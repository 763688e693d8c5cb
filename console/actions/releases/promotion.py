"""Giving a version all traffic, and taking it back."""

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.access import Actor, require
from console.actions.errors import Conflict
from console.actions.releases.gate import pass_gate
from console.actions.versions import lock_agent, put_back, put_in_service
from console.models import Agent, Version
from console.policy.roles import Verb


def lock_for_candidate(version: Version, actor: Actor) -> Agent:
    require(actor, Verb.RELEASE)
    agent = lock_agent(version.agent_id)
    if agent.version_id == version.pk:
        raise Conflict(_("%(version)s is in service already.") % {"version": version})
    return agent


@transaction.atomic
def promote(version: Version, *, actor: Actor, override: str = "") -> None:
    agent = lock_for_candidate(version, actor)
    evaluation = pass_gate(agent, version, override, to="all traffic", actor=actor)
    put_in_service(version, actor=actor, evaluation=evaluation)


def version_before(version: Version) -> Version | None:
    """The one that it last took over from."""
    switch = version.switches.select_related("previous").first()
    return switch.previous if switch else None


@transaction.atomic
def roll_back(version: Version, *, actor: Actor) -> Version:
    """Names the version to withdraw, so that two people who click together do not go back two steps."""
    require(actor, Verb.RELEASE)
    if lock_agent(version.agent_id).version_id != version.pk:
        raise Conflict(_("%(version)s is not in service.") % {"version": version})
    if (before := version_before(version)) is None:
        raise Conflict(_("No version was in service before %(version)s.") % {"version": version})
    put_back(before, actor=actor)
    return before
