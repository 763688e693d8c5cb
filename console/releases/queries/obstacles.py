"""What keeps a version from live traffic."""

from dataclasses import dataclass

from console.models import Agent, CaseSet, Evaluation, Rollout, Version


@dataclass(frozen=True)
class SetStatus:
    """A version's evaluation status in one set of cases."""

    set: CaseSet
    evaluation: Evaluation | None  # The last that finished. A candidate's is against the version in service.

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
    finished = version.evaluations.filter(status=Evaluation.Status.FINISHED)
    if version.pk != agent.version_id:
        finished = finished.filter(baseline=agent.version_id)
    last = {run.set_id: run for run in reversed(finished[:500])}
    return [SetStatus(each, last.get(each.pk)) for each in agent.sets.filter(size__gt=0)]


def obstacles(agent: Agent, version: Version) -> list[str]:
    found = [obstacle for each in set_statuses(agent, version) for obstacle in each.obstacles]
    if failed := version.rollouts.filter(status=Rollout.Status.ROLLED_BACK).first():
        found.append(f"Its canary was rolled back. {failed.reason}")
    return found
