"""Votes and edits that were stored by user name."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User

from console.actions.accounts.users import ensure_user
from console.actions.approvals.decisions import decide
from console.models import Approval, AuditEntry
from console.queries.access import SYSTEM
from tests.harness.desk import Desk

pytestmark = pytest.mark.slow


def test_stored_terms_hold_after_a_rename_and_an_edit_gets_its_author(opened):
    opened.query("UPDATE auth_user SET username = 'renamed' WHERE username = 'operator'")
    api, tasks = opened.api(), opened.facts["tasks"]
    for key, status in (("voted", 409), ("revised", 409), ("barred", 403)):
        (approval,) = api.pending(tasks[key])
        assert api.decide(approval, "approve", revision=approval["revision"]).status_code == status
    for key, amount in (("revised", 3), ("finished", 4)):
        (approval,) = api.all("approvals/", task=tasks[key]["id"])
        amounts = [approval[name]["amount"] for name in ("original_args", "edited_args")]
        assert (amounts, approval["edited_by"]) == ([5, amount], "operator")


def test_a_vote_goes_to_whoever_had_the_name_when_it_was_cast(operator):
    desk, voter = Desk(operator), ensure_user("first", "operator", actor=SYSTEM)
    desk.rule("", approvals=3)
    approval = decide(desk.approval(amount=1).pk, "approve", actor=voter)
    User.objects.filter(pk=voter.pk).update(username="renamed")
    AuditEntry.objects.create(
        action="user.changed", subject_id=voter.pk, data={"username": {"from": "first", "to": "renamed"}}
    )
    ensure_user("first", "operator", actor=SYSTEM)
    Approval.objects.update(votes=["first", "renamed"], voter_ids=[])

    import_module("console.migrations.0006_approvers_by_id").identify_approvers(apps, None)
    approval.refresh_from_db()
    assert (approval.votes, approval.voter_ids) == (["renamed"], [voter.pk])
