from datetime import timedelta

import pytest
from django.utils import timezone

from console.actions.agents.degradation import degrade_if_due
from console.actions.agents.levels import set_level
from console.actions.tasks.submissions import submit_task
from console.models import Agent, Approval, AuditEntry, DegradationRule, LevelChange, Task
from console.models.level import global_level, level_in_force
from tests.harness import wait_for
from tests.harness.limits import id_of
from tests.harness.model import Failure


@pytest.fixture
def happen(agent, operator):
    """Adds a task that is bad, or good, by every measure. A bad one costs 30 dollars."""

    def add(*, bad, minutes_ago=0):
        task, at = (
            submit_task("clerk", "Hello", actor=operator),
            timezone.now() - timedelta(minutes=minutes_ago),
        )
        Task.objects.filter(pk=task.pk).update(status="failed" if bad else "succeeded", ended_at=at)
        call = task.calls.create(kind="model", tries=1, errors=int(bad), cost=30 * bad, finished_at=at)
        status = "rejected" if bad else "approved"
        Approval.objects.create(task=task, call=call, kind="action", status=status, decided_at=at)
        degrade_if_due()

    return add


@pytest.mark.parametrize("metric", DegradationRule.Metric.values)
def test_the_level_drops_over_the_threshold_and_only_a_person_raises_it(happen, operator, metric):
    DegradationRule.objects.create(metric=metric, threshold=50, min_samples=2)
    happen(bad=True, minutes_ago=61)
    happen(bad=True)
    happen(bad=False)
    assert global_level() == "L3"
    happen(bad=True)
    assert global_level() == "L2"
    assert "Automatic" in str(AuditEntry.objects.filter(action="level.changed").values().get())

    for _ in range(3):
        happen(bad=False)
    assert global_level() == "L2"
    happen(bad=True)
    happen(bad=True)
    set_level("L3", "It is mended.", actor=operator)
    degrade_if_due()
    assert (global_level(), LevelChange.objects.count()) == ("L3", 2)


def test_an_agents_rule_measures_and_lowers_that_agent_alone(happen, agent):
    other = Agent.objects.create(name="other")
    for each in (agent, other):
        DegradationRule.objects.create(agent=each, metric="hourly_spend", threshold=1, drop_to="L1")
    happen(bad=True)
    assert [level_in_force(agent) for agent in Agent.objects.all()] == ["L1", "L3"]


def test_a_worker_lowers_the_level_when_its_provider_fails(scene, add_row):
    scene.api.set_level("L3", "tokenizers")
    rule = {
        "metric": "provider_errors",
        "threshold": 50,
        "window_minutes": 1,
        "min_samples": 3,
        "drop_to": "L2",
    }
    add_row("degradationrule", agent_id=id_of(scene, "agent", "tokenizers"), **rule)
    scene.start("tokenizers", Failure(500))
    wait_for(lambda: scene.api.get("level/").json()["agents"]["tokenizers"] == "L2")
