"""From people's decisions to a saved rule with spot checks."""

import html
import re

import pytest

from console.actions.approvals.decisions import decide
from console.autonomy.queries.proposals import assess_tools
from console.db import clock
from console.models import Approval, ArgumentRule, Call, Task, Thread, ToolRule
from console.queries.access import SYSTEM
from tests.harness.desk import SCHEMA


def decided(desk, amounts, status=lambda amount: "approved" if amount <= 40 else "rejected", **more):
    """One task for each call."""
    first = Task.objects.earliest("created_at")
    owner = {"agent": first.agent, "requester": first.requester}
    for amount in amounts:
        task = Task.objects.create(
            thread=Thread.objects.create(**owner), number=1, input={}, status="succeeded", **owner
        )
        args = {"amount": amount}
        made = Call.objects.create(task=task, key="a", kind="tool", name="refund", args=args)
        Approval.objects.create(
            task=task,
            call=made,
            kind="action",
            tool="refund",
            args=args,
            schema=SCHEMA,
            status=status(amount),
            decided_at=clock.now(),
            **more,
        )


AMOUNTS = [(index * 37) % 64 + 1 for index in range(256)]  # Each of 1 to 64, four times.


def findings():
    return [one.finding for one in assess_tools(actor=SYSTEM) if one.finding]


def form_of(page):
    """The editor's fields, as a browser would send them."""
    text = page.content.decode()
    fields = dict(re.findall(r'<input[^>]* name="([\w-]+)" value="([^"]*)"', text))
    fields |= dict(re.findall(r'name="(effect-\d+)">(?:(?!</select>).)*?value="(\w+)" selected', text))
    return {name: html.unescape(value) for name, value in fields.items()}


def test_an_admin_previews_a_proposal_and_nothing_changes_until_it_is_saved(desk, admin_client):
    ToolRule.objects.update(risk="")
    decided(desk, AMOUNTS)
    page = admin_client.get("/admin/proposals/").content.decode()
    assert "All 152 such calls, in 152 tasks, were approved unedited." in page
    assert "<b>59%</b> of the tool's 256 approvals" in page
    assert "At most <b>2.7%</b>" in page
    address = html.unescape(re.search(r'href="([^"]+propose=[^"#]+)', page)[1])

    preview = admin_client.get(address)
    assert "would go differently" in preview.content.decode()
    assert (ArgumentRule.objects.count(), ToolRule.objects.get().risk) == (0, "")

    assert admin_client.post(address, form_of(preview) | {"do": "save"}).status_code == 302
    rule = ArgumentRule.objects.get()
    assert (rule.when, rule.effect, rule.spot_check) == ('2 <= amount <= 39 and currency == "USD"', "run", 10)
    assert rule.tool.risk == "risky"
    assert findings() == []


@pytest.mark.parametrize("status", ["edited", "responded"])
def test_an_edit_or_an_answer_counts_against_a_rule(desk, status):
    decided(desk, AMOUNTS, lambda amount: status if amount % 8 == 0 else "approved")
    assert findings() == []


@pytest.mark.parametrize("more", [{"decided_with": 1}, {"shape": "batched"}, {"repeat": "same"}])
def test_only_calls_that_a_person_judged_at_the_gate_are_evidence(desk, more):
    decided(desk, AMOUNTS, **more)
    assert findings() == []


def test_a_proposal_overrules_no_rule_with_a_condition(desk, admin_client):
    desk.rule("amount > 30", approvals=2)
    desk.rule("")
    decided(desk, AMOUNTS)
    (proposal,) = admin_client.get("/api/v1/tools/proposals/").json()["results"]
    assert [(rule["when"], rule["effect"]) for rule in proposal["rules"]] == [
        ("amount > 30", "ask"),
        ('2 <= amount <= 29 and currency == "USD"', "run"),
        ("", "ask"),
    ]


def test_no_proposal_overrules_approvers_that_an_admin_has_named(desk):
    desk.rule("", approvals=2)
    decided(desk, AMOUNTS)
    assert findings() == []


def test_a_share_of_the_calls_that_a_rule_passes_asks_and_a_failed_check_is_reported(
    desk, operator, admin_client
):
    desk.rule("amount <= 1000", "run", spot_check=25)
    statuses = [desk.call(amount=amount).status for amount in range(200)]
    assert 20 <= statuses.count("asked") <= 85  # Outside this range once in a million runs.
    assert statuses.count("started") == 200 - statuses.count("asked")
    first, second, *_ = Approval.objects.all()
    assert "sends 25% of such calls to a person" in first.reason
    assert desk.call(**first.args).status == "asked"  # Trying again draws no second lot.
    decide(first.pk, "approve", actor=operator)
    decide(second.pk, "reject", actor=operator)
    assert "1 of 2 spot checks was not approved" in admin_client.get("/admin/proposals/").content.decode()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"approvals-0": "9"}, "It needs 9 approvals. 2 people may decide."),
        ({"approvals-0": ""}, "Say how many people must approve."),
        ({"when-0": 'amount < "20"'}, "amount is a number and &quot;20&quot; is text"),
        ({"when-0": 'currency in ["USD", 5]'}, "5 is a number and currency is text"),
        ({"effect-0": "run", "spot_check-0": "150"}, "less than or equal to 100"),
    ],
)
def test_the_editor_refuses_a_rule_that_could_not_work(desk, admin_client, typed, message):
    form = {"count": 1, "when-0": "amount > 5", "effect-0": "ask", "approvals-0": "1", "do": "preview"}
    page = admin_client.post(f"/admin/console/toolrule/{desk.tool.pk}/rules/", form | typed).content.decode()
    assert message in page
    assert "Save these rules" not in page
