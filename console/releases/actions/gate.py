"""The checks that a version must pass before it gets live traffic."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.errors import Conflict, Forbidden
from console.models import Agent, CaseSet, Evaluation, Rollout, Version
from console.policy.roles import Verb
from console.policy.values import mask_secrets
from console.queries.access import Actor, can


@dataclass(frozen=True)
class SetStatus:
    """A version's evaluation status in one set of cases."""

    set: CaseSet
    evaluation: Evaluation | None  # The last that finished against the version in service.

    @property
    def outdated(self) -> bool:
        return self.evaluation is not None and self.evaluation.revision != self.set.revision

    @property
    def obstacles(self) -> list[str]:
        if self.evaluation is None:
            return [f"The set “{self.set.name}” has not been run against the version in service."]
        stale = [f"The set “{self.set.name}” has changed since it was run."] if self.outdated else []
        return [f"{self.set.name}: {fault}" for fault in self.evaluation.faults] + stale


def set_statuses(agent: Agent, version: Version) -> list[SetStatus]:
    finished = version.evaluations.filter(status=Evaluation.Status.FINISHED, baseline=agent.version_id)
    last = {run.set_id: run for run in reversed(finished[:500])}
    return [SetStatus(each, last.get(each.pk)) for each in agent.sets.filter(size__gt=0)]


def obstacles(agent: Agent, version: Version) -> list[str]:
    found = [obstacle for each in set_statuses(agent, version) for obstacle in each.obstacles]
    if failed := version.rollouts.filter(status=Rollout.Status.ROLLED_BACK).first():
        found.append(f"Its canary was rolled back. {failed.reason}")
    return found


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
