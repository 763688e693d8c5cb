"""Rules on arguments, through the gate's own transaction and the action that decides."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.actions.agents.levels import set_level
from console.actions.approvals.approval_requests import ask_question, mark_in_doubt
from console.actions.approvals.decisions import decide, escalate_approvals, expire_approvals
from console.actions.configuration import configure
from console.errors import Conflict, Forbidden, Invalid
from console.models import Approval
from console.policy import questions
from console.protocol.causes import verbatim
from console.queries.access import SYSTEM
from tests.harness.leases import holding


def test_the_first_rule_that_fits_decides_and_the_class_decides_the_rest(desk):
    desk.rule("amount < 0", "refuse")
    desk.rule('amount <= 50 and currency == "USD"', "run")
    assert [desk.call(amount=amount).status for amount in (-1, 50, 51)] == ["refused", "started", "asked"]
    assert desk.call(amount=5, currency="EUR").status == "asked"
    set_level("L2", "Careful.", actor=SYSTEM)
    assert "would let it run at L3" in desk.approval(amount=1).reason


@pytest.mark.parametrize(("risk", "status"), [("", "asked"), ("forbidden", "refused")])
def test_no_rule_lets_an_unclassed_or_forbidden_tool_run(desk, risk, status):
    desk.rule("amount <= 50", "run")
    configure(desk.tool, {"risk": risk}, actor=SYSTEM)
    assert desk.call(amount=1).status == status


@pytest.mark.parametrize("args", [{}, {"amount": "5000"}, {"amount": None}, {"amount": True}])
def test_a_rule_that_cannot_be_evaluated_asks_on_the_strictest_terms(desk, args):
    desk.rule("amount != 5000", "run")
    desk.rule("amount > 1000", approvals=2)
    approval = desk.approval(**args)
    assert ("cannot be evaluated" in approval.reason, approval.needed) == (True, 2)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("amount = 50", "cannot be read"),
        ("amount > 1,000", "cannot be read|without commas"),
        ("amount > 1,500", "without commas"),
        ("amuont > 5", "no argument “amuont”"),
        ("currency == USD", "Text needs quotes"),
        ("__import__('os')", "The functions are"),
        ("currency.__class__", "nested field"),
        ("9 ** 9 ** 9 > amount", "may only compare"),
    ],
)
def test_a_condition_that_is_wrong_is_refused_with_its_cause(desk, when, cause):
    with pytest.raises(Invalid, match=cause):
        desk.rule(when)


def test_two_people_must_be_two(desk, people):
    _, first, second, _ = people
    desk.rule("amount > 1000", approvals=2)
    approval = desk.approval(amount=2000)
    assert decide(approval.pk, "approve", actor=first).status == "pending"
    assert desk.call(amount=2000).status == "asked"
    with pytest.raises(Conflict):
        decide(approval.pk, "approve", actor=first)
    assert decide(approval.pk, "approve", actor=second).votes == ["first", "second"]
    assert desk.call(amount=2000).status == "started"


def test_an_edit_is_judged_again_and_clears_the_votes(desk, people):
    _, first, second, _ = people
    desk.rule("amount > 9000", "refuse")
    desk.rule("amount > 1000", approvals=2)
    approval = desk.approval(amount=2000)
    decide(approval.pk, "approve", actor=first)
    with pytest.raises(Invalid, match="would be refused"):
        decide(approval.pk, "edit", args={"amount": 9999}, actor=second)
    approval = decide(approval.pk, "edit", args={"amount": 3000}, actor=second)
    assert (approval.status, approval.votes, approval.args_in_force) == (
        "pending",
        ["second"],
        {"amount": 3000},
    )
    with pytest.raises(Conflict, match="edited"):
        decide(approval.pk, "approve", actor=first)
    assert decide(approval.pk, "approve", revision=1, actor=first).status == "edited"
    assert desk.call(amount=2000).args_in_force == {"amount": 3000}


def test_an_edit_cannot_slip_past_a_stricter_rule(desk, people):
    finance, first, _, outsider = people
    desk.rule("amount > 1000", group=finance)
    approval = decide(desk.approval(amount=100).pk, "edit", args={"amount": 5000}, actor=outsider)
    assert (approval.status, approval.votes, approval.groups) == ("pending", [], ["finance"])
    assert decide(approval.pk, "edit", args={"amount": 90}, revision=1, actor=first).status == "edited"


def test_only_the_group_approves_and_never_the_requester_but_anyone_rejects(desk, people, operator):
    finance, _, _, outsider = people
    finance.user_set.add(operator)
    desk.rule("", group=finance, not_requester=True)
    approval = desk.approval(amount=1)
    for user, cause in ((outsider, "members of finance"), (operator, "someone else")):
        with pytest.raises(Forbidden, match=cause):
            decide(approval.pk, "approve", actor=user)
    assert decide(approval.pk, "reject", actor=outsider).status == "rejected"


def test_an_undecided_approval_escalates_and_expires(desk, people):
    finance, _, _, outsider = people
    managers = outsider.groups.create(name="managers")
    desk.rule("", group=finance, escalate_after=60, escalate_to=managers, expiry=600)
    escalating, expiring = desk.approval(amount=1), desk.approval(amount=2)
    assert escalating.escalates_at - escalating.created_at == timedelta(seconds=60)
    Approval.objects.filter(pk=escalating.pk).update(escalates_at=timezone.now())
    escalate_approvals()
    with pytest.raises(Forbidden):
        decide(expiring.pk, "approve", actor=outsider)
    assert decide(escalating.pk, "approve", actor=outsider).status == "approved"
    assert round((expiring.expires_at - expiring.created_at).total_seconds()) == 600
    Approval.objects.filter(pk=expiring.pk).update(expires_at=timezone.now())
    expire_approvals()
    assert desk.call(amount=2).status == "refused"


def test_the_terms_hold_for_the_graphs_own_approval_and_for_running_again(desk):
    started = desk.approval(amount=2000)
    decide(started.pk, "approve", actor=SYSTEM)
    call = desk.call(amount=2000)
    desk.rule("amount > 1000", approvals=2)
    asked = questions.parse_interrupt({"type": "tool_approval", "name": "refund", "args": {"amount": 5000}})
    with holding(desk.lease) as task:
        ask_question(task, asked, place="here", position=0, node="tools")
        mark_in_doubt(task, call, verbatim("Its worker died."))
    assert [approval.needed for approval in Approval.objects.pending()] == [2, 2]
