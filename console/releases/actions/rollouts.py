"""Starting and stopping shadow traffic and canaries."""

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.audit import audit
from console.db import clock
from console.errors import Conflict, Invalid
from console.models import Agent, Rollout, Version
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.releases.actions.gate import enforce_gate
from console.releases.actions.promotion import lock_for_candidate
from console.releases.actions.traffic import end_rollout

DEFAULT_PERCENT = 10
MAX_CANARY_PERCENT = 90  # The remaining traffic is the baseline to compare against.


@transaction.atomic
def start_shadow(version: Version, *, actor: Actor, percent: int = DEFAULT_PERCENT) -> Rollout:
    agent = lock_for_candidate(version, actor)
    rollout = _start_rollout(agent, version, Rollout.Kind.SHADOW, percent, 100, actor)
    audit("shadow.started", version, actor=actor, percent=percent)
    return rollout


@transaction.atomic
def start_canary(
    version: Version,
    *,
    actor: Actor,
    percent: int = DEFAULT_PERCENT,
    per: str = Rollout.Per.THREAD,
    override: str = "",
) -> Rollout:
    agent = lock_for_candidate(version, actor)
    if per not in Rollout.Per.values:
        raise Invalid(_("A canary is stable per thread or per user."), field="per")
    rollout = _start_rollout(agent, version, Rollout.Kind.CANARY, percent, MAX_CANARY_PERCENT, actor, per=per)
    evaluation = enforce_gate(agent, version, override, to="canary", actor=actor)
    Agent.objects.filter(pk=agent.pk).update(canary=rollout)
    audit("canary.started", version, actor=actor, percent=percent, per=per, evaluation=evaluation)
    return rollout


@transaction.atomic
def stop_rollout(rollout: Rollout, *, actor: Actor) -> None:
    require(actor, Verb.RELEASE)
    lock_agent(rollout.agent_id)
    if not end_rollout(rollout, Rollout.Status.STOPPED, f"Stopped by {actor.username}.", actor=actor):
        raise Conflict(_("It has ended already."))


def _start_rollout(
    agent: Agent, version: Version, kind: str, percent: int, max_percent: int, actor: Actor, **fields: str
) -> Rollout:
    if not 1 <= percent <= max_percent:
        message = _("The share is a whole number of percent, from 1 to %(most)s.")
        raise Invalid(message % {"most": max_percent}, field="percent")
    if agent.version is None:
        raise Conflict(_("“%(agent)s” has no version in service to compare with.") % {"agent": agent})
    if other := agent.rollouts.running().filter(kind=kind).first():
        message = (
            _("The canary of %(version)s is running. Stop it first.")
            if kind == Rollout.Kind.CANARY
            else _("The shadow traffic of %(version)s is running. Stop it first.")
        )
        raise Conflict(message % {"version": other.candidate})
    wakeups.console_changed()
    now = clock.now()
    return agent.rollouts.create(
        kind=kind,
        candidate=version,
        baseline=agent.version,
        percent=percent,
        started_by=actor.username,
        started_at=now,
        looked_at=now,
        **fields,
    )
