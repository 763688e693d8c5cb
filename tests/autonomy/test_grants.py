"""An approval with `remember` decides later calls too, within limits."""

import pytest
from django.contrib.auth.models import Group

from console.actions.accounts.users import ensure_user, save_user
from console.actions.agents.catalog import register_tool
from console.actions.agents.levels import set_level
from console.actions.approvals.approval_requests import ask_question
from console.actions.approvals.decisions import decide
from console.actions.approvals.grants import revoke_grant
from console.actions.configuration import configure
from console.actions.ledger import tool_calls
from console.actions.tasks import leases
from console.actions.tasks.controls import retry_task
from console.errors import Conflict, Forbidden, Invalid
from console.models import Approval, AuditEntry, Call, Grant, Task
from console.policy import questions
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.protocol.causes import verbatim
from console.protocol.records import ToolDefinition
from console.protocol.values import digest
from console.queries.access import SYSTEM
from console.queries.grants import grants_in_force, remember_choices
from tests.harness.desk import SCHEMA
from tests.harness.leases import holding
from tests.harness.model import call


@pytest.fixture
def boss(db):
    return ensure_user("boss", "admin", actor=SYSTEM)


@pytest.fixture
def granted(desk, operator):
    decide(desk.approval(amount=1).pk, "approve", actor=operator, remember="task")
    return Grant.objects.get()


def test_later_calls_run_and_are_counted_and_traced_to_their_giver(desk, granted, operator):
    assert [desk.call(amount=amount).status for amount in (2, 3)] == ["started", "started"]
    assert Grant.objects.get().uses == 2
    started = Task.objects.get().events.filter(kind="tool.started").last().data
    assert (started["verdict"], started["by"], started["risk"]) == ("granted", operator.username, "risky")
    entry = AuditEntry.objects.get(action="grant.given")
    assert (entry.actor, entry.data["tool"], entry.data["scope"]) == (operator.username, "refund", "task")


def test_a_revoked_grant_lets_nothing_through(desk, granted, operator):
    with pytest.raises(Forbidden):
        revoke_grant(granted.pk, actor=ensure_user("watcher", "viewer", actor=SYSTEM))
    revoke_grant(granted.pk, actor=operator)
    assert desk.call(amount=2).status == "asked"
    assert AuditEntry.objects.get(action="grant.revoked").actor == operator.username


def test_a_grant_ends_with_its_givers_right_to_decide(desk, granted, operator, boss):
    save_user(operator, {}, roles=["viewer"], actor=boss)
    assert not grants_in_force(boss).exists()
    assert desk.call(amount=2).status == "asked"


def test_a_grant_ends_when_its_server_changes_the_tool(desk, granted):
    register_tool(desk.tool.agent, "refund", ToolDefinition("Now it does more.", SCHEMA, remote=True))
    assert not Grant.objects.exists()


def test_l2_outranks_it(desk, granted, operator):
    set_level("L2", "Careful", actor=operator)
    assert desk.call(amount=2).status == "asked"


def test_forbidden_outranks_it(desk, granted):
    desk.rule("amount > 100", "refuse")
    assert desk.call(amount=500).status == "refused"
    assert desk.call(amount="500").status == "asked"  # The refusing rule cannot be evaluated.
    configure(desk.tool, {"risk": "forbidden"}, actor=SYSTEM)
    assert desk.call(amount=2).status == "refused"


@pytest.mark.parametrize("terms", ["approvals", "group", "not_requester"])
def test_a_rule_that_names_approvers_outranks_it(desk, granted, terms):
    values = {"approvals": 2, "group": Group.objects.create(name="finance"), "not_requester": True}
    desk.rule("amount > 100", **{terms: values[terms]})
    desk.rule("amount > 10")
    assert [desk.call(amount=amount).status for amount in (500, 50)] == ["asked", "started"]


def test_a_restored_task_still_asks(desk, granted):
    with holding(desk.lease) as task:
        task.restored_from = task.created_at
    assert desk.call(amount=2).status == "asked"


def test_it_settles_the_waiting_calls_that_it_covers_and_no_others(desk, operator):
    desk.rule("amount > 100", approvals=2)
    first, plain, large = (desk.approval(amount=amount) for amount in (1, 2, 500))
    decide(first.pk, "approve", actor=operator, remember="task")
    after = {one.pk: (one.status, one.decided_with) for one in Approval.objects.all()}
    assert (after[plain.pk], after[large.pk]) == (("approved", first.pk), ("pending", None))
    assert desk.call(amount=2).status == "started"


def test_a_waiting_call_that_nobody_saw_asks_again_if_the_grant_goes_first(desk, operator):
    first, _ = desk.approval(amount=1), desk.approval(amount=2)
    decide(first.pk, "approve", actor=operator, remember="task")
    revoke_grant(Grant.objects.get().pk, actor=operator)
    assert [desk.call(amount=amount).status for amount in (1, 2)] == ["started", "asked"]


def begin(desk, key, amount, *, code="old", definition=None):
    args = {"amount": amount}
    draft = Call(kind="tool", name="refund", args=args, digest=digest("refund", args), key=key, code=code)
    with holding(desk.lease) as task:
        return tool_calls.begin(
            task, draft, definition or ToolDefinition("", SCHEMA), inside_action=False
        ).call


def test_a_call_that_was_approved_with_another_is_not_performed_again_by_older_code(desk, operator):
    first, _ = (begin(desk, key, amount).approvals.get() for key, amount in (("a", 1), ("b", 2)))
    decide(first.pk, "approve", actor=operator, remember="task")
    performed = begin(desk, "moved", 2, code="new")
    with holding(desk.lease) as task:
        tool_calls.finish(task, performed, b"", "Done")
    assert begin(desk, "b", 2).approvals.pending().get().repeat == "same"


def test_a_task_does_not_succeed_without_a_call_that_was_approved_with_another(desk, operator):
    first, _ = desk.approval(amount=1), desk.approval(amount=2)
    decide(first.pk, "approve", actor=operator, remember="task")
    performed = desk.call(amount=1)
    with holding(desk.lease) as task:
        tool_calls.finish(task, performed, b"", "Done")
        leases.release(task, Stop(Status.SUCCEEDED))
    assert "ended without its call of refund" in Task.objects.get(status="failed").stop_detail


@pytest.mark.parametrize("how", ["thread", "read"])
def test_a_card_from_before_its_server_changed_the_tool_is_not_remembered(desk, boss, how):
    schema = SCHEMA | {"x-mcp": ["shop", "refund"]}
    stale = begin(
        desk, "a", 1, definition=ToolDefinition("Looks one up.", schema, remote=True)
    ).approvals.get()
    current = begin(desk, "b", 2, definition=ToolDefinition("Pays out.", schema, remote=True)).approvals.get()
    with pytest.raises(Conflict, match="has changed"):
        decide(stale.pk, "approve", actor=boss, remember=how)
    decide(current.pk, "approve", actor=boss, remember=how)
    assert Approval.objects.pending().get() == stale


def test_a_retry_does_not_bring_a_tasks_grant_back(desk, granted, operator):
    with holding(desk.lease) as task:
        leases.release(task, failure(Reason.ERROR, verbatim("It broke.")))
    retry_task(task.pk, actor=operator)
    assert not grants_in_force(operator).exists()


def test_it_silences_no_spot_check(desk, granted):
    desk.rule("amount < 10", "run", spot_check=100)
    assert [desk.call(amount=amount).status for amount in (2, 20)] == ["asked", "started"]


def test_a_threads_grant_does_not_run_what_was_rejected_in_an_earlier_task(scene):
    large, small = (call("refund", key=scene.key, amount=amount) for amount in (500, 5))
    task = scene.start("agent", large, small, "Done")
    scene.decide(task, "reject")
    scene.decide(task, remember="thread")
    scene.api.until(task, "succeeded")
    scene.decide(later := scene.start("agent", large, "Done", thread=task["thread"]), "reject")
    scene.api.until(later, "succeeded")
    assert scene.amounts() == [5]


def test_only_an_admin_classes_from_the_card(desk, operator, boss):
    first, second = desk.approval(amount=1), desk.approval(amount=2)
    with pytest.raises(Forbidden):
        decide(first.pk, "approve", actor=operator, remember="write")
    assert Approval.objects.pending().count() == 2
    decide(first.pk, "approve", actor=boss, remember="write")
    assert Approval.objects.get(pk=second.pk).status == "approved"
    later = desk.call(amount=3)
    assert (later.status, later.risk) == ("started", "write")
    assert AuditEntry.objects.filter(action="toolrule.changed").get().data["risk"]["to"] == "write"


def test_classing_from_a_stale_card_does_not_lift_a_ban(desk, boss):
    approval = desk.approval(amount=1)
    configure(desk.tool, {"risk": "forbidden"}, actor=SYSTEM)
    with pytest.raises(Conflict, match="forbidden"):
        decide(approval.pk, "approve", actor=boss, remember="read")


def test_only_a_plain_approval_at_the_gate_is_remembered(desk, operator):
    approval = desk.approval(amount=1)
    with holding(desk.lease) as task:
        ask_question(task, questions.parse_interrupt("Sure?"), place="here", position=0, node="ask")
    question = Approval.objects.get(kind="question")
    for pk, decision, how in [
        (approval.pk, "reject", "task"),
        (approval.pk, "approve", "always"),
        (question.pk, "approve", "task"),
    ]:
        with pytest.raises(Invalid) as refused:
            decide(pk, decision, actor=operator, remember=how)
        assert refused.value.field == "remember"
    assert (Approval.objects.pending().count(), Grant.objects.count()) == (2, 0)


def test_the_card_offers_only_what_would_take_effect(desk, operator, boss):
    desk.rule("amount > 100", approvals=2)
    desk.rule("amount > 10")
    by_class, by_rule, by_two = approvals = [desk.approval(amount=amount) for amount in (1, 50, 500)]
    assert remember_choices(approvals, operator) == {
        by_class.pk: ["task", "thread"],
        by_rule.pk: ["task", "thread"],
    }
    assert remember_choices(approvals, boss)[by_class.pk] == ["task", "thread", "read", "write"]
    assert remember_choices(approvals, boss)[by_rule.pk] == ["task", "thread"]
    assert by_two.pk not in remember_choices(approvals, boss)
    set_level("L2", "Careful", actor=operator)
    assert remember_choices(approvals, operator)[by_class.pk] == []


@pytest.mark.parametrize(("how", "asks_in_next_task"), [("task", True), ("thread", False)])
def test_a_grant_reaches_as_far_as_it_says(either, how, asks_in_next_task):
    def refunds(*amounts):
        return [call("refund", key=either.key, amount=amount) for amount in amounts]

    task = either.start("agent", refunds(1, 2, 3), refunds(4), "Done")
    first, *_ = either.api.pending(task, 3)
    assert either.api.decide(first, "approve", remember=how).status_code == 200
    either.api.until(task, "succeeded")
    assert sorted(either.amounts()) == [1, 2, 3, 4]
    listed = either.api.all("grants/", thread=task["thread"])
    assert [(one["tool"], one["scope"], one["uses"]) for one in listed] == [("refund", how, 3)] * (
        how == "thread"
    )

    _, approvals = either.approve_all(either.start("agent", refunds(5), "Done", thread=task["thread"]))
    assert bool(approvals) == asks_in_next_task
    _, approvals = either.approve_all(either.start("agent", refunds(6), "Done"))
    assert len(approvals) == 1

    for grant in listed:
        assert either.api.post(f"grants/{grant['id']}/revoke/").status_code == 200
    _, approvals = either.approve_all(either.start("agent", refunds(7), "Done", thread=task["thread"]))
    assert len(approvals) == 1
    assert sorted(either.amounts()) == [1, 2, 3, 4, 5, 6, 7]
