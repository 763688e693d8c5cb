"""A classed node does not lose its gate by a change of name."""

import pytest

from console.actions.agents.catalog import register_agent
from console.models import Agent, ToolRule
from console.protocol.records import GraphContents
from console.queries.rule_evaluation import evaluate_rules

pytestmark = pytest.mark.django_db


def deploy(*nodes):
    register_agent(
        "mailer", Agent.Source.GRAPHS, "", GraphContents(nodes=nodes, outline={"nodes": list(nodes)})
    )
    return sorted(ToolRule.objects.gated_code().filter(name__in=nodes).values_list("name", flat=True))


@pytest.fixture
def mail():
    deploy("draft", "mail")
    ToolRule.objects.filter(name="mail").update(risk="write")
    return ToolRule.objects.get(name="mail")


def choose(client, node, risk):
    rule = ToolRule.objects.get(name=node)
    client.post("/admin/rules/class/", {f"risk-{rule.pk}": risk, f"was-risk-{rule.pk}": "unreviewed"})


def test_a_new_node_runs_freely_while_no_classed_one_is_missing(mail):
    assert deploy("write", "mail", "log") == ["mail"]


def test_new_nodes_ask_until_an_admin_has_looked(mail, admin, client):
    assert deploy("draft", "send", "log") == ["log", "send"]
    client.force_login(admin)
    assert "mailer has 2 new nodes to review" in client.get("/admin/").text
    assert "the classed node mail is gone" in client.get("/admin/console/toolrule/").text
    choose(client, "log", "")
    choose(client, "send", "write")
    assert deploy("draft", "send", "log", "tidy") == ["send"]
    assert "to review" not in client.get("/admin/").text


def test_it_holds_over_several_deploys_and_for_a_name_that_comes_back(mail):
    assert deploy("mail") == ["mail"]
    assert deploy("log") == ["log"]
    assert deploy("log", "send", "draft") == ["draft", "log", "send"]


def test_a_new_node_keeps_the_old_ones_restrictions_and_none_of_its_permissions(mail):
    mail.argument_rules.create(when="amount < 5", effect="run", position=0)
    mail.argument_rules.create(when="amount > 500", effect="refuse", position=1)
    deploy("draft", "send")
    kept = ToolRule.objects.get(name="send").argument_rules.values_list("when", "effect")
    assert list(kept) == [("amount > 500", "refuse")]


def test_with_two_renames_each_new_node_keeps_the_restrictions_of_both(mail):
    ToolRule.objects.filter(name="draft").update(risk="risky")
    ToolRule.objects.get(name="draft").argument_rules.create(when="", effect="ask")
    mail.argument_rules.create(when="amount > 500", effect="refuse")
    assert deploy("write", "send") == ["send", "write"]
    for rule in ToolRule.objects.filter(name__in=["send", "write"]):
        assert [evaluate_rules(rule, {"amount": amount}).risk for amount in (501, 5)] == [
            "forbidden",
            "risky",
        ]


def test_a_forbidden_node_that_is_renamed_stays_forbidden(mail):
    ToolRule.objects.filter(name="mail").update(risk="forbidden")
    deploy("draft", "send")
    assert ToolRule.objects.get(name="send").risk == "forbidden"
