import re
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console.actions.agents.levels import set_level
from console.actions.tasks.transactions import lock_task, record_event
from console.models import Agent, Task
from console.queries.access import SYSTEM
from tests.harness import ROOT
from tests.harness.caller import Caller
from tests.harness.rows import end_task, record_model_call, roll_up


@pytest.fixture
def scrape(viewer):
    def read():
        roll_up()
        response = Caller(viewer).get("http://testserver/metrics", Accept="text/plain;version=0.0.4")
        return {
            (sample.name.removeprefix("agentops_"), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(response.text)
            for sample in family.samples
        }

    return read


def test_the_figures_are_those_of_the_database(scrape, make_task, make_approval):
    odd = Agent.objects.create(name='a "quoted"\n客服', level="L1", queue="gpu")
    set_level("L2", "A drill", actor=SYSTEM)
    make_task(not_before=timezone.now() - timedelta(seconds=100))
    make_approval(kind="in_doubt", created_at=timezone.now() - timedelta(hours=1))
    end_task(record_model_call(make_task(created_at=timezone.now() - timedelta(seconds=20))))
    with lock_task(Task.objects.filter(pk=end_task(make_task(), "failed").pk)) as task:
        record_event(task, "model.failed", model="small", error="503")

    figures = scrape()

    assert 100 <= figures["queue_age_seconds", "default"] < 200
    assert 3600 <= figures["approval_age_seconds", "in_doubt"] < 3700
    expected = {
        ("level",): 2,
        ("agent_level", odd.name): 1,
        ("tasks", "waiting"): 1,
        ("queue_tasks", "default"): 1,
        ("queue_tasks", "gpu"): 0,
        ("queue_workers", "gpu"): 0,
        ("approvals_pending", "in_doubt"): 1,
        ("tasks_ended_total", "clerk", "succeeded"): 1,
        ("tasks_ended_total", "clerk", "failed"): 1,
        ("tasks_ended_total", odd.name, "failed"): 0,
        ("task_duration_seconds_bucket", "clerk", "10.0"): 1,
        ("task_duration_seconds_bucket", "clerk", "300.0"): 2,
        ("agent_tokens_total", "clerk", "input"): 100,
        ("model_tokens_total", "small", "output"): 10,
        ("agent_cost_dollars_total", "clerk"): 0.25,
        ("provider_requests_total", "small"): 2,
        ("provider_errors_total", "small"): 1,
    }
    assert {key: figures.get(key) for key in expected} == expected


def test_counters_outlive_their_tasks(scrape, make_task):
    end_task(record_model_call(make_task()))
    before = scrape()
    Task.objects.all().delete()
    assert scrape() == before
    assert before["tasks_ended_total", "clerk", "succeeded"] == 1


def test_the_alert_rules_and_the_manual_name_real_metrics(scrape, make_task):
    end_task(record_model_call(make_task()))
    figures = scrape()
    served = {name for name, *_ in figures}
    (group,) = yaml.safe_load((ROOT / "examples/prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]:
        used = re.findall(r'agentops_(\w+)(?:{\w+="(\w+)"})?', rule["expr"])
        assert used, rule
        for name, label in used:
            assert any(key[0] == name and (not label or label in key) for key in figures), rule
    listed = set(re.findall(r"`agentops_(\w+)", (ROOT / "docs/reference/monitoring.md").read_text()))
    assert listed == {re.sub("_(bucket|count|sum)$", "", name) for name in served}
