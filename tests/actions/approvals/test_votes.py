"""Who has voted, who may not, and who edited."""

import pytest
from django.contrib.auth.models import User

from console.actions.accounts.users import ensure_user, save_user
from console.actions.approvals.approval_requests import ask_question
from console.actions.approvals.decisions import decide
from console.errors import Conflict, Forbidden
from console.models import Approval, AuditEntry
from console.policy import questions
from console.queries.access import SYSTEM
from tests.harness.caller import Caller
from tests.harness.leases import holding


@pytest.fixture
def rename(django_capture_on_commit_callbacks):
    def change(user, name):
        with django_capture_on_commit_callbacks(execute=True):
            save_user(user, {"username": name}, roles=None, actor=SYSTEM)
        return User.objects.get(pk=user.pk)

    return change


def test_a_vote_stays_with_the_person_when_their_name_goes_to_another(desk, people, rename):
    desk.rule("", approvals=2)
    approval = desk.approval(amount=1)
    decide(approval.pk, "approve", actor=people[1])
    renamed = rename(people[1], "renamed")
    with pytest.raises(Conflict, match="already"):
        decide(approval.pk, "approve", actor=renamed)
    assert Caller(renamed).results("approvals/?mine=true") == []

    successor = Caller(ensure_user("first", "operator", actor=SYSTEM))
    assert [one["votes"] for one in successor.results("approvals/?mine=true")] == [["renamed"]]
    decided = successor.post(f"approvals/{approval.pk}/decide/", {"decision": "approve"}).json()
    assert (decided["status"], decided["votes"]) == ("approved", ["renamed", "first"])


def test_the_requester_is_barred_under_any_name_and_their_old_name_is_not(desk, operator, rename):
    desk.rule("", not_requester=True)
    approval = desk.approval(amount=1)
    renamed = rename(operator, "renamed")
    for decision, args in (("approve", None), ("edit", {"amount": 2})):
        with pytest.raises(Forbidden, match="someone else"):
            decide(approval.pk, decision, args=args, actor=renamed)
    assert Caller(renamed).get(f"approvals/{approval.pk}/").json()["barred"] == ["renamed"]
    successor = ensure_user("operator", "operator", actor=SYSTEM)
    assert decide(approval.pk, "approve", actor=successor).status == "approved"


def test_a_group_that_an_approval_waits_for_can_be_neither_renamed_nor_replaced(client, desk, people, admin):
    finance = people[0]
    desk.rule("", group=finance)
    desk.approval(amount=1)
    desk.tool.argument_rules.all().delete()
    client.force_login(admin)
    client.post(f"/admin/auth/group/{finance.pk}/change/", {"name": "other", "members": ["first"]})
    client.post(f"/admin/auth/group/{finance.pk}/delete/", {"post": "yes"})
    finance.refresh_from_db()
    assert (finance.name, finance.user_set.count()) == ("finance", 1)


@pytest.mark.parametrize("asker", ["gate", "graph"])
def test_an_edit_is_its_authors_and_the_agents_arguments_are_kept(client, desk, people, asker):
    _, first, second, _ = people
    desk.rule("", approvals=2)
    if asker == "gate":
        desk.approval(amount=2000)
    else:
        asked = questions.parse_interrupt(
            {"type": "tool_approval", "name": "refund", "args": {"amount": 2000}}
        )
        with holding(desk.lease) as task:
            ask_question(task, asked, place="here", position=0, node="tools")
    approval = Approval.objects.get()
    url = f"approvals/{approval.pk}/"
    decide(approval.pk, "edit", args={"amount": 4000}, actor=second)
    decide(approval.pk, "edit", args={"amount": 3000}, revision=1, actor=first)
    client.force_login(second)

    def check():
        read = Caller(second).get(url).json()
        assert (read["args"], read["edited_args"]) == ({"amount": 3000}, {"amount": 3000})
        assert (read["original_args"], read["edited_by"]) == ({"amount": 2000}, "first")
        page = client.get(f"/admin/{url}").text
        assert all(text in page for text in ("Edited by first", ">2000<", ">3000<"))

    check()
    for words in ("2000", "3000"):
        assert len(Caller(second).results(f"approvals/?status=pending&q={words}")) == 1
    assert "amount: 3000" in client.get("/admin/").text
    form = {"decision": "edit", "revision": 2}  # Sent as it was drawn, so it is no new edit.
    assert client.post(f"/admin/{url}decide/", form).json()["notice"].startswith("Approved")
    check()

    entries = AuditEntry.objects.filter(action__startswith="approval.").order_by("pk")
    assert [(one.actor, one.action) for one in entries] == [
        ("second", "approval.revised"),
        ("first", "approval.revised"),
        ("second", "approval.approved"),
    ]
    for entry in Caller(second).results("audit/?action=approval.approved"):
        facts = [entry["data"][key] for key in ("asked", "args", "edited_by")]
        assert facts == [{"amount": 2000}, {"amount": 3000}, "first"]
    assert approval.task.events.get(kind="approval.edited").data["edited_by"] == "first"
    assert "Edited by first" in client.get("/admin/approvals/?decided").text
    assert "first, second" in client.get(f"/admin/tasks/{approval.task_id}/steps/").text
    with pytest.raises(Conflict, match="approved by second"):
        decide(approval.pk, "reject", actor=first)
