"""Promotes a version to all traffic, and rolls it back."""

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from console.actions.agents.locks import lock_agent
from console.actions.agents.versions import put_in_service, roll_back_to
from console.errors import Conflict
from console.models import Agent, Switch, Version
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.references import require_not_archived, require_references
from console.releases.actions.gate import enforce_gate


def lock_for_candidate(version: Version, actor: Actor) -> Agent:
    require(actor, Verb.RELEASE)
    agent = lock_agent(version.agent_id)
    require_not_archived(agent)
    if agent.version_id == version.pk:
        raise Conflict(_("%(version)s is in service already.") % {"version": version})
    require_references(version)
    return agent


@transaction.atomic
def promote(version: Version, *, actor: Actor, override: str = "") -> None:
    agent = lock_for_candidate(version, actor)
    evaluation = enforce_gate(agent, version, override, to="all traffic", actor=actor)
    put_in_service(version, actor=actor, evaluation=evaluation)


def version_before(version: Version) -> Version | None:
    """Return the version a rollback would restore: the latest earlier one that has not been withdrawn."""
    for earlier, withdrawn in _past_versions(version.agent).items():
        if not (withdrawn or _has_withdrawn_member(earlier)):
            return earlier
    return None


def _past_versions(agent: Agent) -> dict[Version, bool]:
    """Map the versions that have left service, latest first, to whether they last left by a rollback."""
    past: dict[Version, bool] = {}
    switches = Switch.objects.filter(version__agent=agent).exclude(previous__agent__version=F("previous"))
    for switch in switches.select_related("previous"):
        past.setdefault(switch.previous, switch.rollback)
    return past


def _has_withdrawn_member(team: Version) -> bool:
    copies = {} if team.graph else team.definition["team"]
    for member in Agent.objects.filter(name__in=copies).exclude(version=None).select_related("version"):
        team_copy = copies[member.name]
        withdrawn = (
            version.definition for version, rolled_back in _past_versions(member).items() if rolled_back
        )
        if member.version and member.version.definition != team_copy and team_copy in withdrawn:
            return True
    return False


@transaction.atomic
def roll_back(version: Version, *, actor: Actor) -> Version:
    """Withdraw `version`. The caller names it, so that two simultaneous clicks do not go back two steps."""
    require(actor, Verb.RELEASE)
    if lock_agent(version.agent_id).version_id != version.pk:
        raise Conflict(_("%(version)s is not in service.") % {"version": version})
    if (before := version_before(version)) is None:
        raise Conflict(
            _("No version was in service before %(version)s that has not been withdrawn.")
            % {"version": version}
        )
    require_references(before)
    roll_back_to(before, actor=actor)
    return before
