"""Deciding for more than one call from a card, and seeing and revoking what that granted."""

import re

import pytest
from django.db import connection
from django.template import RequestContext, Template
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from console.actions.agents.levels import set_level
from console.actions.tasks.submissions import submit_task
from console.models import Grant
from tests.harness.browser import assert_accessible
from tests.harness.caller import page_text
from tests.harness.model import call


def offered(client, user):
    client.force_login(user)
    return re.findall(r'<option value="(task|thread|read|write)"', client.get("/admin/approvals/").text)


def approve(client, approval, remember=""):
    form = {"decision": "approve", "remember": remember}
    return client.post(f"/admin/approvals/{approval.pk}/decide/", form).json()


def test_a_card_offers_only_what_this_person_can_decide_now(client, desk, operator, admin, viewer):
    desk.approval(amount=1)
    assert offered(client, admin) == ["task", "thread", "read", "write"]
    assert (offered(client, operator), offered(client, viewer)) == (["task", "thread"], [])
    set_level("L2", reason="Careful.", actor=operator)
    assert offered(client, operator) == []


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("task", "refund is approved for the rest of this task."),
        ("thread", "refund is approved for the rest of this thread."),
        ("write", "refund is now classed as write."),
    ],
)
def test_it_says_what_was_remembered_and_how_many_calls_that_approved(client, desk, admin, how, said):
    plain, first, second, _third = (desk.approval(amount=amount) for amount in range(4))
    client.force_login(admin)
    assert approve(client, plain)["notice"] == f"Approved: refund #{plain.pk}"
    assert approve(client, first, how)["notice"].endswith(f"{said} That approved 2 other waiting calls.")
    assert f"together with #{first.pk}" in client.get(f"/admin/approvals/{second.pk}/").text


def test_a_grant_is_listed_with_its_uses_until_it_is_revoked(client, desk, operator, viewer):
    client.force_login(operator)
    approve(client, desk.approval(amount=1), "task")
    assert not desk.call(amount=2).approvals.exists()
    assert "1 grant lets calls through" in client.get("/admin/approvals/").text
    listed = page_text(client.get("/admin/approvals/?grants"))
    assert re.search(r"refund desk · for task \w{8} by operator, .* has let 1 call through Revoke", listed)
    revoke = f"/admin/grants/{Grant.objects.get().pk}/revoke/"

    client.force_login(viewer)
    assert revoke not in client.get("/admin/approvals/?grants").text
    assert client.post(revoke).status_code == 403
    client.force_login(operator)
    assert client.post(revoke).json()["notice"] == "The grant for refund is revoked."
    assert desk.approval(amount=3).status == "pending"
    assert "Nothing is allowed in advance." in client.get("/admin/approvals/?grants").text


@pytest.mark.parametrize(("how", "covers_the_next"), [("task", False), ("thread", True)])
def test_a_task_lists_the_grants_that_cover_it(client, rf, desk, operator, how, covers_the_next):
    client.force_login(operator)
    approve(client, approval := desk.approval(amount=1), how)
    later = submit_task("desk", "More", actor=operator, thread_id=approval.task.thread_id)
    request = rf.get("/")
    request.user = operator

    def listed(task):
        context = RequestContext(request, {"task": task, "may": {"decide": True}})
        return f"for the rest of this {how}" in Template("{% load grants %}{% grants_of task %}").render(
            context
        )

    unrelated = submit_task("desk", "Other", actor=operator)
    assert [*map(listed, (approval.task, later, unrelated))] == [True, covers_the_next, False]


@pytest.mark.parametrize("path", ["/admin/approvals/", "/admin/approvals/?grants"])
def test_neither_list_takes_a_query_for_each_row(client, desk, admin, path):
    client.force_login(admin)
    counts = []
    for numbers in (range(1), range(1, 30)):
        for number in numbers:
            task, tool = desk.approval(amount=number).task, desk.tool.agent.rules.create(name=f"tool{number}")
            task.grants.create(tool=tool, thread=task.thread, by=admin, created_at=timezone.now())
        client.get(path)
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.slow
def test_one_choice_approves_a_tasks_waiting_and_later_calls(office, model, sign_in):
    mails = [call("send_mail", to=to, body="Hi") for to in "abc"]
    page, before = sign_in(office, "operator"), len(office.effects())
    task = office.api().submit("mailer", model.script(mails[:2], mails[2], "Fine."))
    page.goto("/admin/approvals/")
    expect(page.get_by_role("article")).to_have_count(2)
    card = page.get_by_role("article").first
    card.get_by_label("Applies to").select_option("thread")
    expect(card.get_by_text("the thread's later ones")).to_be_visible()
    expect(card.get_by_text("Until this task ends")).to_be_hidden()
    expect(page.locator("[data-settling]")).to_have_count(0)
    assert_accessible(page)
    card.get_by_role("button", name="Approve").click()
    expect(page.locator("#toast")).to_contain_text("That approved 1 other waiting call.")
    expect(page.locator("[data-card]")).to_have_count(0)
    office.api().until(task, "succeeded")
    assert sorted(effect["to"] for effect in office.effects()[before:]) == ["a", "b", "c"]

    page.get_by_role("link", name="Grants", exact=True).click()
    assert_accessible(page)
    page.get_by_role("button", name="Revoke the grant for send_mail").click()
    expect(page.get_by_text("Nothing is allowed in advance.")).to_be_visible()
