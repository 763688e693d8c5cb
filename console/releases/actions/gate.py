"""Refuses live traffic to a version that has obstacles, unless an admin overrides them."""

from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.errors import Conflict, Forbidden
from console.models import Agent, Version
from console.policy.roles import Verb
from console.protocol.values import mask_secrets
from console.queries.access import Actor, can
from console.releases.queries.obstacles import obstacles


def enforce_gate(agent: Agent, version: Version, override: str, *, to: str, actor: Actor) -> str:
    """Raise if the version is blocked, else return how it passed, for the audit log. Lock `agent` first."""
    if not (found := obstacles(agent, version)):
        return "passed" if agent.sets.filter(size__gt=0).exists() else "none: the agent has no cases"
    if not override.strip():
        raise Conflict(
            _("%(version)s is blocked. %(found)s An admin may override this, with a reason.")
            % {"version": version, "found": " ".join(found)}
        )
    if not can(actor, Verb.CONFIGURE):
        raise Forbidden(_("Only an admin may override what blocks a version."))
    audit(
        "version.overridden",
        version,
        actor=actor,
        to=to,
        reason=mask_secrets(override.strip()),
        despite=found,
    )
    return "overridden"
