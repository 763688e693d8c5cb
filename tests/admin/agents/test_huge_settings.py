"""A number that no date or column can hold is refused where it is typed, and lowered where it is stored."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.admin import site
from django.core.exceptions import ImproperlyConfigured
from django.core.validators import MaxValueValidator
from django.db.models import PositiveIntegerField
from django.utils import timezone

from agentops import environment
from console.actions.ledger.entries import take_cached
from console.admin.base import ConfigurationAdmin
from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import Agent, Task, ToolRule
from console.queries.rule_evaluation import apply_terms
from tests.harness.config_files import apply_yaml

YEAR = 366 * 86_400


@pytest.mark.parametrize("name", ["approval_expiry", "model_cache_seconds", "budget_seconds"])
def test_the_form_refuses_more_than_a_year(client, admin, agent, name):
    client.force_login(admin)
    url = f"/admin/console/agent/{agent.pk}/change/"
    form = client.get(url).context["adminform"].form
    shown = {field.name: field.value() for field in form if field.value() not in (None, False, [])}
    errors = client.post(url, shown | {name: 10**12}).context["adminform"].form.errors
    assert errors == {name: [f"Give at most {YEAR} seconds, which is a year."]}
    client.post(url, shown | {name: YEAR})
    assert getattr(Agent.objects.get(), name) == YEAR


@pytest.mark.parametrize(
    "keys",
    [
        "approval_expiry: %d",
        "model_cache_seconds: %d",
        "budget: {seconds: %d}",
        "tools: {find: {risk: read, cache_seconds: %d}}",
    ],
)
def test_apply_refuses_more_than_a_year(agent, keys):
    with pytest.raises((BadFile, Invalid), match=str(YEAR)):
        apply_yaml(f"agents: {{clerk: {{{keys % (YEAR + 1)}}}}}")
    assert apply_yaml(f"agents: {{clerk: {{{keys % YEAR}}}}}").changes


def test_a_variable_past_its_limit_stops_the_start(monkeypatch):
    monkeypatch.setenv("HOURS", "999999999")
    with pytest.raises(ImproperlyConfigured, match="HOURS must be a number from 1 to 100"):
        environment.number("HOURS", 12, minimum=1, maximum=100)


def test_what_an_earlier_version_stored_is_lowered_and_then_works(agent, approval):
    Agent.objects.update(approval_expiry=10**12, budget_tokens=10**15, model_cache_seconds=60)
    ToolRule.objects.create(agent=agent, name="find", risk="read", cache_seconds=10**15)
    with pytest.raises(OverflowError):
        apply_terms(approval, Task.objects.get(), None)

    import_module("console.migrations.0029_settings_within_bounds").lower_settings(apps, None)

    apply_terms(approval, Task.objects.get(), None)
    assert timedelta(days=365) < approval.expires_at - timezone.now() <= timedelta(days=366)
    assert take_cached(Task.objects.get(), approval.call, ToolRule.objects.get().cache_seconds) is None
    stored = Agent.objects.get()
    stored.full_clean()
    assert (stored.budget_tokens, stored.model_cache_seconds, stored.budget_steps) == (2**31 - 1, 60, None)


def test_no_whole_number_in_a_form_takes_more_than_postgresql_holds():
    def most(field):
        return min(one.limit_value for one in field.validators if isinstance(one, MaxValueValidator))

    edited = [one.model for one in site._registry.values() if isinstance(one, ConfigurationAdmin)]
    fields = [field for model in edited for field in model._meta.fields if field.editable]
    limits = {str(field): most(field) for field in fields if type(field) is PositiveIntegerField}
    assert limits["console.ToolRule.cache_seconds"] == YEAR
    assert [name for name, limit in limits.items() if limit >= 2**31] == []
