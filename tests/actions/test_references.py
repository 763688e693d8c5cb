"""Changing what agents refer to: providers, MCP servers, prompts, members, channels and databases."""

from unittest.mock import Mock

import pytest

from console import vault
from console.actions.agents.definitions import save_prompt
from console.actions.configuration import configure, remove
from console.actions.tasks.submissions import submit_task
from console.agents.provider import provider_model
from console.errors import Conflict, Invalid
from console.models import Agent, Call, Channel, Database, Prompt, Provider, Schedule
from console.queries.access import SYSTEM
from console.queries.providers import Route, route_for
from console.releases.actions.promotion import promote, roll_back
from console.runner.chat_models.request import ModelRequest
from tests.harness.config_files import TEAM_YAML, applied_changes, current_definition

pytestmark = pytest.mark.django_db

SHARED = """
providers: {own: {base_url: "http://127.0.0.1:1/v1"}}
mcp_servers: {records: {url: "http://127.0.0.1:1/mcp"}}
prompts: {house: Be brief.}
"""
USES = {
    "providers: {own: remove}": "prompt: Hi., provider: own",
    "mcp_servers: {records: remove}": "prompt: Hi., mcp_servers: [records]",
    "prompts: {house: remove}": "prompt: {use: house}",
}
USES_NOTHING = "agents: {clerk: {prompt: {role: Hi., use: null}, provider: null, mcp_servers: []}}"


def newest(name="clerk"):
    return Agent.objects.get(name=name).versions.first()


def test_the_admin_neither_renames_nor_deletes_a_provider_in_use(client, admin):
    applied_changes(SHARED + "agents: {clerk: {prompt: Hi., provider: own}}")
    own = Provider.objects.get(name="own")
    client.force_login(admin)
    form = {"name": "ours", "initial-name": "own", "base_url": own.base_url, "initial-base_url": own.base_url}
    assert "still used by “clerk”" in client.post(f"/admin/console/provider/{own.pk}/change/", form).text
    assert "clerk" in client.post(f"/admin/console/provider/{own.pk}/delete/", {"post": "yes"}).text
    assert Provider.objects.get(pk=own.pk).name == "own"

    applied_changes(USES_NOTHING)
    client.post(f"/admin/console/provider/{own.pk}/change/", form)
    assert Provider.objects.get(pk=own.pk).name == "ours"


@pytest.mark.parametrize(("removal", "use"), USES.items())
@pytest.mark.parametrize("draft", ["true", "false"])
def test_what_a_version_in_service_or_a_draft_names_is_not_removed(removal, use, draft):
    applied_changes(SHARED + USES_NOTHING)
    applied_changes(f"agents: {{clerk: {{{use}, draft: {draft}}}}}")
    with pytest.raises(Invalid, match="still used by “clerk"):
        applied_changes(removal)


@pytest.mark.parametrize(("removal", "use"), list(USES.items())[:2])
def test_what_an_unfinished_task_needs_is_not_removed(removal, use, requester):
    applied_changes(SHARED + f"agents: {{clerk: {{{use}}}}}")
    submit_task("clerk", "Hello", actor=requester)
    applied_changes(USES_NOTHING)
    with pytest.raises(Invalid, match=r"still used by “clerk v1” \(unfinished tasks\)"):
        applied_changes(removal)


@pytest.mark.parametrize(("removal", "use"), list(USES.items())[:2])
def test_a_version_whose_provider_or_server_is_gone_does_not_go_into_service(removal, use):
    applied_changes(SHARED + f"agents: {{clerk: {{{use}}}}}")
    first = newest()
    applied_changes(f"{USES_NOTHING}\n{removal}")
    for switch in (lambda: roll_back(newest(), actor=SYSTEM), lambda: promote(first, actor=SYSTEM)):
        with pytest.raises(Conflict, match=r"clerk v1 needs the .* “(own|records)”"):
            switch()


@pytest.mark.parametrize("in_service", [True, False])
def test_a_pending_draft_keeps_its_changes_when_its_library_prompt_changes(in_service):
    applied_changes(TEAM_YAML)
    applied_changes("agents: {clerk: {model: larger, draft: true}}")
    save_prompt(Prompt.objects.get(), {"role": "Be kind."}, actor=SYSTEM, in_service=in_service)
    draft, serving = newest().definition, current_definition("clerk")
    assert (draft["model"], draft["library"]["role"]) == ("larger", "Be kind.")
    assert (serving["model"], serving["library"]["role"]) == (None, "Be kind." if in_service else "Be brief.")


@pytest.mark.parametrize("in_service", [True, False])
def test_a_draft_that_has_left_the_library_prompt_stays_the_draft(in_service):
    applied_changes(TEAM_YAML)
    applied_changes("agents: {clerk: {prompt: {use: null, role: My own.}, draft: true}}")
    save_prompt(Prompt.objects.get(), {"role": "Be kind."}, actor=SYSTEM, in_service=in_service)
    assert newest().definition["prompt"]["role"] == "My own."


def test_a_teams_pending_draft_follows_its_member():
    applied_changes(TEAM_YAML)
    applied_changes("agents: {boss: {model: larger, draft: true}}")
    applied_changes("agents: {clerk: {model: smaller}}")
    draft, serving = newest("boss").definition, current_definition("boss")
    assert (draft["model"], draft["team"]["clerk"]["model"]) == ("larger", "smaller")
    assert (serving["model"], serving["team"]["clerk"]["model"]) == (None, "smaller")


def test_a_channel_that_a_schedule_names_keeps_its_name(admin):
    channel = Channel.objects.create(name="digest", url=vault.encrypt("json://127.0.0.1:1"))
    watch = Agent.objects.create(name="watch")
    Schedule.objects.create(name="daily", agent=watch, user=admin, input='{"channel": "digest"}')
    with pytest.raises(Conflict, match="the schedule “daily”"):
        configure(Channel.objects.get(), {"name": "news"}, actor=SYSTEM)
    with pytest.raises(Conflict, match="the schedule “daily”"):
        remove(channel, actor=SYSTEM)


def test_a_rename_does_not_take_a_database_out_of_a_rule():
    Database.objects.create(name="payroll", file="/payroll.db", tables=["pay"])
    rule = Agent.objects.create(name="clerk").rules.create(name="run_sql", risk="read")
    rule.argument_rules.create(when="database == 'payroll'", effect="refuse")
    with pytest.raises(Conflict, match="a rule of “clerk” for run_sql"):
        configure(Database.objects.get(), {"name": "wages"}, actor=SYSTEM)
    remove(Database.objects.get(), actor=SYSTEM)


ADDRESS = "http://127.0.0.1:1/v1"
TWIN = f'providers: {{twin: {{base_url: "{ADDRESS}/", api_key: "env:TWIN_KEY"}}}}'


@pytest.fixture
def default(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", ADDRESS)
    monkeypatch.setenv("TWIN_KEY", "sk-of-the-twin")
    return Provider.objects.create(name="default")


@pytest.mark.parametrize("own", ["requests_per_minute: 40", "api_key: 'env:DEFAULT_KEY'"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_second_provider_cannot_displace_the_defaults_limit_or_key(default, own, order):
    first, second = [f"providers: {{default: {{{own}}}}}", TWIN][::order]
    applied_changes(first)
    with pytest.raises(Invalid, match="“twin” and “default” have the same address"):
        applied_changes(second)


def test_nor_the_key_of_the_environment(default, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-environment")
    with pytest.raises(Invalid, match="have the same address"):
        applied_changes(TWIN)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-twin")
    assert applied_changes(TWIN)


def test_providers_that_share_an_address_already_keep_their_own_calls(default, requester, client, admin):
    Provider.objects.update(requests_per_minute=40)
    twin = Provider.objects.create(name="twin", base_url=ADDRESS, api_key=vault.encrypt("sk-of-the-twin"))
    Agent.objects.create(name="clerk")
    task = submit_task("clerk", "Hello", actor=requester)

    def provider_for(name):
        asked = ModelRequest(provider_model(name, "m"), [], {}, None, None).describe(Mock(), None)
        return route_for(
            task, Call(), Route("m", asked.endpoint.address, provider_name=asked.provider)
        ).provider

    assert (provider_for(None), provider_for("twin")) == (default, twin)
    assert route_for(task, Call(), Route("m", ADDRESS)).provider == default
    client.force_login(admin)
    assert "the same address" in client.get(f"/admin/console/provider/{twin.pk}/change/").text
