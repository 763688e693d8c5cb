"""A change that leaves too few people who can approve is announced, and the cards that it strands say so."""

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.actions.approvals.decisions import decide
from tests.harness.caller import page_text


@pytest.fixture
def see(client, admin):
    client.force_login(admin)
    return lambda path: page_text(client.get(f"/admin/{path}"))


def user_form(user, **changes):
    shown = {"username": user.username, "initial-username": user.username, "initial-is_active": "True"}
    return f"auth/user/{user.pk}/change/", shown | {"roles": ["operator"], "is_active": "on"} | changes


WAYS = {
    "erased": lambda user, group: (f"users/{user.pk}/erase/submit/", {"name": user.username}),
    "deactivated": lambda user, group: user_form(user, is_active=""),
    "demoted": lambda user, group: user_form(user, roles=["viewer"]),
    "removed": lambda user, group: (f"auth/group/{group.pk}/change/", {"members": ["second"]}),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_lose_an_approver_warns_and_marks_the_card_and_the_group(client, see, desk, people, way):
    finance, first, second, _outsider = people
    desk.rule("", approvals=2, group=finance)
    approval = desk.approval(amount=1)
    assert "can approve this" not in see("approvals/")

    path, form = WAYS[way](first, finance)
    client.post(f"/admin/{path}", form)

    groups = see("auth/group/")
    assert "A rule on refund of desk needs 2 people, and 1 can approve." in groups
    assert f"1 pending approval cannot be approved: #{approval.pk}." in groups
    assert "1, but a rule needs 2" in groups
    for path in (
        "approvals/",
        f"approvals/{approval.pk}/",
        "approvals/review/",
        f"tasks/{approval.task_id}/",
    ):
        assert "It still needs 2 approvals, and only 1 person can give one." in see(path), path
    decide(approval.pk, "approve", actor=second)
    assert "Nobody can approve this. An admin can add an operator to finance" in see("approvals/")


@pytest.mark.parametrize(("effect", "share", "warns"), [("run", 10, True), ("refuse", 0, False)])
def test_a_rule_that_lets_calls_run_needs_people_for_its_spot_checks(see, desk, people, effect, share, warns):
    finance, first, *_others = people
    desk.rule("", effect, spot_check=share, approvals=2, group=finance)
    warning = "A rule on refund of desk needs 2 people, and 1 can approve."
    assert (warning in see(f"users/{first.pk}/erase/")) == warns


def test_a_groups_last_member_is_warned_of_before_anything_is_changed(see, people, capsys):
    finance, first, second, outsider = people
    finance.user_set.remove(second)
    for path in ("users/{}/erase/", "auth/user/{}/change/"):
        assert "Nobody in the group “finance” can approve." in see(path.format(first.pk))
        assert "too few" not in see(path.format(outsider.pk))
    with pytest.raises(CommandError, match="Nothing was changed"):
        call_command("erase", "first")
    assert "Nobody in the group “finance” can approve." in capsys.readouterr().out


def test_a_vote_that_is_cast_still_counts_when_its_voter_leaves(see, desk, people):
    finance, first, *_others = people
    desk.rule("", approvals=2, group=finance)
    decide(desk.approval(amount=1).pk, "approve", actor=first)
    User.objects.filter(pk=first.pk).update(is_active=False)
    assert "can approve this" not in see("approvals/")


def test_a_requester_who_is_the_only_approver_is_told_when_that_changes(see, desk, people, operator):
    own = operator.groups.create(name="own")
    desk.rule("amount == 1", group=own, not_requester=True)
    desk.rule("amount == 2", group=own, not_requester=True, escalate_after=60, escalate_to=people[0])
    stuck, escalating = (see(f"approvals/{desk.approval(amount=amount).pk}/") for amount in (1, 2))
    assert "Nobody can approve this. An admin can add an operator to own" in stuck
    assert "Nobody can approve this. That changes when it escalates to finance." in escalating


@pytest.mark.parametrize("path", ["approvals/", "approvals/review/", "auth/group/"])
def test_the_count_of_approvers_takes_no_query_for_each_row(see, desk, people, path):
    desk.rule("", approvals=3, group=people[0])
    counts = []
    for numbers in (range(1), range(1, 30)):
        for number in numbers:
            desk.approval(amount=number)
            Group.objects.create(name=f"group {number}")
        see(path)
        with CaptureQueriesContext(connection) as queries:
            see(path)
        counts.append(len(queries))
    assert counts[0] == counts[1]
