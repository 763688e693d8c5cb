"""The lists and forms of MCP servers, tokens, memories, cases and definitions."""

from html.parser import HTMLParser

import pytest

from console.actions.accounts.tokens import issue_token
from console.actions.agents.definitions import define_agent
from console.models import Agent, ApiToken, Case, McpServer, Prompt, Provider, Version
from console.queries.access import SYSTEM
from console.queries.mcp_servers import config_of
from console.releases.actions import cases


class _Submission(HTMLParser):
    """Collects what a browser sends for an untouched form."""

    def __init__(self, html, action):
        super().__init__()
        self.data, self._textarea, self._select = {}, None, None
        self.feed(html.partition(f'action="{action}"')[2].partition("</form>")[0])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            default = "on" if given["type"] == "checkbox" else ""
            self.data.setdefault(given["name"], []).append(given.get("value", default))
        elif tag == "textarea":
            self._textarea = given["name"]
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option" and ("selected" in given or self._select not in self.data):
            self.data[self._select] = given["value"]

    def handle_data(self, text):
        if self._textarea:
            self.data[self._textarea], self._textarea = text.removeprefix("\n").replace("\n", "\r\n"), None


@pytest.fixture
def as_admin(client, admin):
    client.force_login(admin)
    return client


def listed(client, url):
    return list(client.get(url).context["cl"].result_list)


def test_an_untouched_definition_form_changes_nothing(as_admin):
    Prompt.objects.create(name="house", role="Be kind.")
    Provider.objects.create(name="local", base_url="http://127.0.0.1:1/v1")
    McpServer.objects.create(name="<records>")
    for member in ("a", "b"):
        define_agent(member, {"prompt": "Help."}, actor=SYSTEM)
    definition = {
        "prompt": {"use": "house", "role": "One\n<two>", "self_check": "Three"},
        **{"provider": "local", "model": "large", "pattern": "debate", "members": ["b", "a"]},
        **{"mcp_servers": ["<records>"], "built_in_tools": ["web_search", "run_sql"]},
        "output": {
            "json_schema": {"type": "object"},
            "mode": "text",
            "sections": ["A", "B"],
            "sourced": "links",
        },
        "context": {"result_characters": 12_000},
        "memory": {"threshold": 0.0, "provider": "default"},
    }
    Provider.objects.get_or_create(name="default")
    version = define_agent("team", definition, actor=SYSTEM)
    page = as_admin.get(f"/admin/agents/{version.agent_id}/define/").text
    form = _Submission(page, "/admin/define/save/").data
    assert "<records>" not in page
    assert as_admin.post("/admin/define/save/", form).json()["notice"] == "Nothing has changed."

    refusal = as_admin.post("/admin/define/save/", form | {"memory.top": "99"})
    assert (refusal.status_code, refusal.json()["field"]) == (400, "memory.top")
    as_admin.post("/admin/define/save/", form | {"prompt.role": "Four\r\nfive\0"})
    assert Version.objects.get(number=2).definition["prompt"]["role"].startswith("Four\nfive")
    assert as_admin.post("/admin/define/save/", form).status_code == 409
    assert as_admin.post("/admin/define/save/", {"name": "team"}).json()["field"] == "name"


def test_an_untouched_case_form_keeps_every_check(as_admin):
    agent = define_agent("scribe", {"prompt": "Write."}, actor=SYSTEM).agent
    given = {
        **{"input": "One\ntwo", "name": "First", "history": [{"role": "user", "content": "Hello"}]},
        **{
            "outcome": "gave_up",
            "intent": "refund",
            "fields": {"a": 1},
            "contains": ["x|y"],
            "judge": "Kind",
        },
        **{
            "tools_called": 'pay {"amount": 1}',
            "tools_not_called": "mail",
            "json_schema": {"type": "object"},
        },
        **{
            "max_model_calls": 0,
            "max_tokens": 2000,
            "max_cost": 0.5,
            "max_seconds": 9,
            "model_labelled": True,
        },
    }
    case = cases.add_case(cases.ensure_set(agent, "Basics", actor=SYSTEM), given, actor=SYSTEM)
    before, url = Case.objects.values().get(), f"/admin/releases/cases/{case.pk}/"
    form = _Submission(as_admin.get(url).text, f"{url}save/").data
    assert as_admin.post(f"{url}save/", form | {"do": "save"}).status_code == 200
    assert Case.objects.values().get() == before
    assert as_admin.post(f"{url}save/", form).json()["error"] == "A case can be saved or removed."


def test_a_list_takes_its_page_number_by_either_name(as_admin, admin):
    for _ in range(51):
        issue_token(admin, actor=SYSTEM)
    assert [len(listed(as_admin, f"/admin/tokens/?{name}=2")) for name in ("p", "page")] == [1, 1]
    assert as_admin.get("/admin/memories/?page=1").status_code == 200
    refused = as_admin.get("/admin/tokens/?e=1&p=0")
    assert (refused.status_code, "This list has no such filter." in refused.text) == (400, True)


def test_a_sets_list_is_paged_and_searched_but_not_by_a_viewer(as_admin, viewer):
    agent = define_agent("scribe", {"prompt": "Write."}, actor=SYSTEM).agent
    one, other = (cases.ensure_set(agent, name, actor=SYSTEM) for name in ("One", "Other"))
    cases.import_cases(one, "\n".join(["input", *(f"n{n}" for n in range(51))]).encode(), actor=SYSTEM)
    cases.add_case(other, {"input": "n50 too"}, actor=SYSTEM)
    url = f"/admin/releases/sets/{one.pk}/"
    assert 'href="?p=2"' in as_admin.get(url).text
    assert [case.name for query in ("?p=2", "?q=n50") for case in listed(as_admin, url + query)] == [
        "n50"
    ] * 2
    as_admin.force_login(viewer)
    assert len(listed(as_admin, f"{url}?q=n50")) == 50


def test_no_search_or_filter_shows_anothers_memories(as_admin, operator, requester):
    agent = Agent.objects.create(name="clerk")
    tea, coffee = (
        user.memories.create(agent=agent, text=f"Likes <i>{drink}</i>.")
        for user, drink in ((operator, "tea"), (requester, "coffee"))
    )
    assert [listed(as_admin, f"/admin/memories/?{query}") for query in ("q=tea", "user=requester")] == [
        [tea],
        [coffee],
    ]
    assert "<i>" not in as_admin.get("/admin/memories/").text
    as_admin.force_login(requester)
    assert [listed(as_admin, f"/admin/memories/?{query}") for query in ("", "q=tea", "user=operator")] == [
        [coffee],
        [],
        [],
    ]
    assert as_admin.get("/admin/tokens/?digest__startswith=a").status_code == 400


def test_a_form_error_names_its_field_and_comes_after_the_check_of_roles(as_admin, operator):
    refusal = as_admin.post("/admin/mcp/add/", {"name": "records"})
    assert (refusal.status_code, refusal.json()) == (
        400,
        {"error": "Address: This field is required.", "field": "url"},
    )
    assert as_admin.post("/admin/mcp/import/", {"file": "{"}).json()["field"] == "file"
    as_admin.post("/admin/mcp/add/", {"name": " records ", "url": "https://a.example/mcp", "key": "Bearer k"})
    assert config_of(McpServer.objects.get(name="records")).headers == {"Authorization": "Bearer k"}
    as_admin.force_login(operator)
    refusal = as_admin.post("/admin/mcp/add/", {"name": "records"})
    assert (refusal.status_code, "needs the role admin" in refusal.json()["error"]) == (403, True)
    assert as_admin.post("/admin/tokens/create/", {"days": "soon"}).json()["field"] == "days"
    assert not ApiToken.objects.exists()
