"""What pages, the API and `doctor` say of requests, commands, functions, writing nodes and what they reach."""

import re
from html import unescape
from io import StringIO

import pytest
from django.utils.html import strip_tags

from console import wording
from console.management.commands.doctor import Command as Doctor
from console.models import Call, ToolRule, Touch
from console.policy.conditions import evaluate_condition
from console.protocol.records import GraphContents, Source, ToolDefinition, TouchRecord, Via
from console.templatetags.calls import arguments_line
from tests.harness.browser import HOSTILE_TEXT
from tests.harness.query_counts import queries_of

RULES = "/admin/console/toolrule/"


@pytest.fixture
def read(client, admin):
    """Return a page's HTML, or the text of the first element with this tag and id."""
    client.force_login(admin)

    def get(url, tag="", id=""):
        response = client.get(url)
        assert response.status_code == 200
        if not tag:
            return response.text
        part = re.search(f'<{tag} id="{id}".*?</{tag}>', response.text, re.DOTALL)[0]
        return " ".join(unescape(strip_tags(part.replace("<", " <"))).split())

    return get


def rule(agent, name, via="", risk="", kind="tool", reached=(), writes=True):
    for target in reached:
        Touch.objects.create(agent=agent, source=kind, name=name, target=target, writes=writes)
    return ToolRule.objects.create(agent=agent, name=name, via=via, risk=risk, kind=kind)


def agent_page(agent):
    return f"/admin/console/agent/{agent.pk}/change/"


@pytest.mark.parametrize(
    ("kind", "risk", "writes", "warns"),
    [
        ("tool", "read", True, True),
        ("node", "read", True, True),
        ("tool", "read", False, False),
        ("tool", "write", True, False),
    ],
)
def test_only_a_read_that_may_have_written_is_flagged(read, agent, kind, risk, writes, warns):
    row = rule(agent, "search", kind=kind, risk=risk, reached=["POST shop.test"], writes=writes)
    for url in (RULES, agent_page(agent), f"{RULES}{row.pk}/change/"):
        assert ("POST shop.test" in (page := read(url)), "Classed as read, but" in page) == (True, warns)


def test_a_tool_does_not_show_what_a_node_of_its_name_reached(read, agent):
    tool, node = rule(agent, "save"), rule(agent, "save", "write", kind="node", reached=["SQL write"])
    assert "SQL write" not in read(RULES, "tr", f"rule-{tool.pk}")
    assert "SQL write" in read(RULES, "tr", f"rule-{node.pk}")


def test_an_unclassed_function_is_not_counted_among_those_that_ask(read, agent):
    function = rule(agent, "pay", "function")
    rule(agent, "plan", kind="node")
    assert "Unclassed" not in read(RULES, "tr", f"rule-{function.pk}")
    assert "It runs freely" in read(f"{RULES}{function.pk}/rules/")
    assert "counts as risky" not in read(f"{RULES}{function.pk}/change/")
    assert "unclassed" not in read("/admin/") + read("/admin/console/agent/")
    rule(agent, "POST shop.test", "http")
    assert "clerk has 1 unclassed tool" in read("/admin/")
    assert "1 of 2 unclassed" in read("/admin/console/agent/")


def test_a_function_can_be_set_back_to_no_class(read, client, agent):
    function = rule(agent, "pay", "function", "risky")
    assert f'name="risk-{function.pk}" value=""' in read(RULES)
    client.post("/admin/rules/class/", {f"risk-{function.pk}": "", f"was-risk-{function.pk}": "risky"})
    assert ToolRule.objects.get().risk == ""


def test_an_unclassed_node_is_flagged_once_it_has_written(read, agent):
    node = rule(agent, "save", kind="node")
    assert '<details id="rules-node">' in read(RULES)
    ToolRule.objects.update(via="write")
    assert '<details id="rules-node" open>' in read(RULES)
    assert "Unclassed" in read(RULES, "tr", f"rule-{node.pk}")
    assert "clerk has 1 unclassed node that writes" in read("/admin/")
    assert "1 unclassed node writes" in read("/admin/console/agent/")


@pytest.mark.parametrize(
    ("via", "offered"),
    [
        ("", {"polling", "fallback", "cache_seconds"}),
        ("function", {"polling", "cache_seconds"}),
        ("http", {"cache_seconds"}),
        ("mail", set()),
        ("provider", set()),
    ],
)
def test_a_form_offers_only_the_settings_that_apply(read, agent, via, offered):
    page = read(f"{RULES}{rule(agent, 'it', via).pk}/change/")
    assert set(re.findall(' name="(polling|fallback|cache_seconds)"', page)) == offered


@pytest.fixture
def busy(agent):
    rule(agent, "POST shop.test", "http", "write")
    rule(agent, "mcp shop", "provider")
    rule(agent, "pay", "function")
    rule(agent, "search", risk="read", reached=["run git"])
    rule(agent, "save", "write", kind="node", reached=["SQL write"])
    outside = {"source": "outside", "name": "in the node save", "target": "connection to cache:6379"}
    Touch.objects.create(agent=agent, writes=True, **outside)
    return agent


def test_an_agents_page_lists_what_it_touches_and_what_is_outside_the_gates(read, client, busy):
    assert read(agent_page(busy), "details", "touched").endswith(
        "Host POST shop.test A node's own code Write Command run git May change something search Read "
        "Database SQL write save Unclassed Provider-side tool mcp shop The model's provider Unclassed"
    )
    outside = read(agent_page(busy), "details", "outside")
    assert ("connection to cache:6379 in the node save" in outside, "raw sockets" in outside) == (True, True)
    client.cookies["django_language"] = "zh-hans"
    assert "在节点 save 中" in read(agent_page(busy), "details", "outside")


def test_doctor_tells_the_same(busy):
    doctor = Doctor(stdout=(output := StringIO()))
    doctor.has_database = True
    tools = {"provider web_search": ToolDefinition("", {}, via=Via.PROVIDER)}
    loaded = [TouchRecord(Source.OUTSIDE, "loaded by the project", "client redis", True)]
    doctor._report_graph(busy.name, GraphContents({}, tools, ["save"], outside=loaded))
    for line in (
        "pay: not classed, so it runs freely",
        "search: read\n",
        "provider web_search: read",
        "POST shop.test: write",
        "run git, by the tool search: read, though this may change something",
        "SQL write, by the node save: not classed, so it asks first",
        "client redis (loaded by the project)",
        "connection to cache:6379 (in the node save)",
    ):
        assert line in output.getvalue()


def test_the_api_tells_the_same(read, client, busy):
    tools = client.get("/api/v1/tools/?agent=clerk").json()["results"]
    assert {each["name"]: (each["via"], each["asks_until_classed"]) for each in tools} == {
        "POST shop.test": ("http", False),
        "mcp shop": ("provider", True),
        "pay": ("function", False),
        "search": (None, False),
        "save": ("write", True),
    }
    (touch,) = client.get("/api/v1/touches/?agent=clerk&source=outside").json()["results"]
    assert (touch["name"], touch["target"]) == ("in the node save", "connection to cache:6379")


def test_no_list_makes_a_query_for_each_row(read, agent, make_approval):
    def add(number):
        rule(agent, f"tool{number}", risk="read", reached=[f"POST host{number}"])
        rule(agent, f"POST host{number}", "http")
        Touch.objects.create(agent=agent, source="outside", name="here", target=number, writes=True)
        make_approval()

    def counts():
        urls = (RULES, agent_page(agent), "/api/v1/touches/", "/api/v1/approvals/", "/admin/")
        return [len(queries_of(read, url)) for url in urls]

    add(0)
    counts()
    at_one = counts()
    for number in range(1, 30):
        add(number)
    assert counts() == at_one


@pytest.fixture
def card(read, make_approval):
    def text(via, name, args, **fields):
        approval = make_approval(tool=name, args=args, decisions=["approve", "reject", "respond"], **fields)
        kind = "node" if via == "write" else "tool"
        Call.objects.filter(pk=approval.call_id).update(via=via, name=name, kind=kind)
        return read(f"/admin/approvals/{approval.pk}/", "article", f"approval-{approval.pk}")

    return text


@pytest.mark.parametrize(
    ("via", "name", "args", "expected"),
    [
        (
            "http",
            "POST shop.test",
            {"body": {"amount": 5}, "path": "/refunds", "url": "https://shop.test/refunds"},
            [
                "clerk wants to send POST shop.test",
                "Address https://shop.test/refunds Body amount 5 Raw JSON",
                "200 response",
                "raises an error in the node",
            ],
        ),
        (
            "http",
            "POST shop.test",
            {"path": "/admin", "url": "https://shop.test/public/../admin"},
            ["Address https://shop.test/public/../admin Path /admin"],
        ),
        (
            "command",
            "run git",
            {"arguments": ["push"], "command": "git push"},
            ["wants to run the command git", "Command git push Raw JSON", "exit code 0"],
        ),
        (
            "mail",
            "mail smtp.test",
            {"body": "Hello", "sender": "a@shop.test", "subject": "Hi", "to": ["b@x.test", "c@x.test"]},
            ["To b@x.test, c@x.test Subject Hi From a@shop.test Body Hello", "had accepted the mail"],
        ),
        (
            "write",
            "save",
            {"database": "db.test/shop", "parameters": [7, "x"], "sql": "DELETE FROM orders"},
            [
                "in the node save",
                'Statement DELETE FROM orders Parameters [7, "x"] Database db.test/shop',
                "This ends the task.",
            ],
        ),
        ("provider", "mcp shop", {"tool": "refund"}, ["Tool refund", "The provider is told"]),
        ("reply", "pay", {"amount": 5}, ["amount 5", "replaces the request in the model's reply"]),
    ],
)
def test_a_card_says_what_the_call_is_and_what_each_decision_does(card, via, name, args, expected):
    text = card(via, name, args)
    assert [each for each in expected if each not in text] == []
    assert "The agent is told why" not in text


@pytest.mark.parametrize(
    ("command", "arguments", "line"),
    [
        ("git push -f", ["push", "-f"], "push -f"),
        ("ls", [], ""),
        ("ls; rm x", ["-c", "ls; rm x"], "ls; rm x"),
    ],
)
def test_a_commands_row_does_not_repeat_its_program(command, arguments, line):
    assert arguments_line({"command": command, "arguments": arguments}, "command") == line


def test_an_mcp_server_is_not_shown_as_harmless(read, agent):
    note = "What an MCP server does with a call cannot be seen."
    rule(agent, "fetch", reached=["GET shop.test"], writes=False)
    assert note not in read(RULES)
    rule(agent, "refund", reached=["shop.test (an MCP server)"], writes=False)
    assert note in read(RULES)


def test_what_an_approval_of_a_write_covers_is_translated(card, client):
    client.cookies["django_language"] = "zh-hans"
    assert "一次批准涵盖" in card("write", "save", {"sql": "DELETE FROM orders"}, description="In English.")


def test_a_request_cannot_put_markup_on_a_page(read, card):
    card("http", f"POST {HOSTILE_TEXT[:40]}", {"url": HOSTILE_TEXT, "path": HOSTILE_TEXT, HOSTILE_TEXT: {}})
    assert "<img src=x" not in read("/admin/approvals/") + read("/admin/")


def test_respond_offers_the_body_of_the_response_that_the_request_had_before(card, make_task):
    task, value = make_task(status="waiting"), {"status": 201, "body": {"refund": 7}}
    done = {"kind": "tool", "via": "http", "status": "done", "tries": 1, "args": {}, "value": value}
    earlier = Call.objects.create(task=task, key="earlier", name="POST shop.test", **done)
    text = card("http", earlier.name, {"url": "https://shop.test/"}, task=task, earlier_call=earlier)
    assert 'The body of the response {"refund": 7}' in text


def test_done_so_far_lists_a_function_once(read, client, make_approval):
    approval = make_approval()
    for via, risk in (("reply", "read"), ("function", "risky")):
        done = {"kind": "tool", "name": "ship", "status": "done", "args": {}}
        Call.objects.create(task=approval.task, key=via, via=via, risk=risk, **done)
    so_far = client.get(f"/api/v1/approvals/{approval.pk}/").json()["so_far"]
    assert [(each["name"], each["via"]) for each in so_far["calls"]] == [("ship", "function")]


@pytest.mark.parametrize(
    ("via", "args"),
    [
        ("http", {"path": "/refunds", "body": {"amount": 50}}),
        ("graph", {"input": {"amount": 50}}),
        ("command", {"command": "git status", "arguments": ["status"]}),
        ("mail", {"to": ["team@example.com"]}),
        ("provider", {"tool": "refund", "arguments": {"amount": 50}}),
    ],
)
def test_the_editors_examples_can_be_evaluated(via, args):
    first, *others = (evaluate_condition(each, args) for each in wording.CONDITION_EXAMPLES[via])
    assert (first, any(others)) == (True, False)
