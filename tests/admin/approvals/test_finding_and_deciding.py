"""Finding approvals, reading them, and deciding many at once."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from console.actions.accounts.groups import save_group
from console.actions.approvals.approval_requests import mark_in_doubt
from console.actions.approvals.decisions import decide, escalate_approvals
from console.actions.tasks.transactions import lock_task
from console.models import Approval, Call, Task
from console.protocol.causes import verbatim
from console.queries.access import SYSTEM
from tests.harness.caller import Caller, refusal


def shown(response):
    return [int(id) for id in re.findall(r'id="(?:approval|decided)-(\d+)"', response.text)]


def test_a_bulk_decision_covers_only_the_approvals_named_as_they_were_seen(desk, operator, admin):
    desk.rule("amount > 1000", approvals=2)
    plain, large, edited, taken, unnamed = (desk.approval(amount=n) for n in (1, 2000, 3000, 4, 5))
    decide(edited.pk, "edit", args={"amount": 9000}, actor=admin)
    decide(taken.pk, "reject", actor=admin)
    with lock_task(Task.objects.all()) as task:
        lost = Call.objects.create(task=task, key="k", kind="tool", name="refund", started_at=timezone.now())
        mark_in_doubt(task, lost, verbatim("Its worker died."))

    named = [plain.pk, large.pk, edited.pk, taken.pk, lost.approvals.get().pk, 999_999]
    body = {"decision": "approve", "approvals": [{"id": id} for id in named]}
    results = Caller(operator).post("approvals/decide/", body).json()["results"]

    assert [one["id"] for one in results] == named
    assert [one["status"] for one in results] == ["approved", "pending", None, None, None, None]
    causes = ["has edited", "rejected by admin", "decided by itself", "no such approval"]
    assert all(cause in one["detail"] for cause, one in zip(causes, results[2:], strict=True))
    assert Approval.objects.get(pk=unnamed.pk).status == "pending"
    assert Approval.objects.get(pk=edited.pk).votes == ["admin"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"decision": "edit"}, "approve or reject"),
        ({"approvals": []}, "from 1 to 200"),
        ({"approvals": [{"id": id} for id in range(201)]}, "200"),
        ({"approvals": [{"id": 1}, {"id": 1}]}, "twice"),
        ({"approvals": [1]}, "approvals.0"),
        ({"status": "pending"}, "Unknown key"),
    ],
)
def test_a_bad_bulk_decision_decides_nothing(desk, operator, body, cause):
    good = {"decision": "approve", "approvals": [{"id": desk.approval(amount=1).pk}]}
    assert cause in refusal(Caller(operator).post("approvals/decide/", good | body))
    assert Approval.objects.get().status == "pending"


def test_the_page_and_the_api_filter_alike(client, desk, operator):
    desk.rule("amount > 1000", group=save_group("finance", [], actor=SYSTEM))
    desk.rule("amount > 100", approvals=2)
    small, voted, closed = (
        desk.approval(amount=n, currency=c).pk for n, c in [(1, "人民币"), (200, "é"), (2000, "USD")]
    )
    decide(voted, "approve", actor=operator)
    api = Caller(operator)
    client.force_login(operator)

    for query, expected in {
        "q=人民": [small],
        "q=é": [voted],
        "q=usd": [closed],
        "q=hello&agent=desk&tool=refund&kind=action&requester=operator": [small, voted, closed],
        "mine=true": [small],
        **{f"{name}=question": [] for name in ("agent", "tool", "kind", "requester", "q")},
    }.items():
        assert shown(client.get(f"/admin/approvals/?{query}")) == expected, query
        assert [one["id"] for one in api.results(f"approvals/?status=pending&{query}")] == expected, query
    assert "status=pending" in refusal(api.get("approvals/?q=usd"))


def test_a_viewer_cannot_search_for_what_is_redacted(desk, operator, viewer):
    desk.approval(amount=1, currency="13812345678")
    found = [len(Caller(user).results("approvals/?status=pending&q=138123")) for user in (operator, viewer)]
    assert found == [1, 0]


def test_decisions_are_searched_a_stretch_at_a_time_and_none_is_missed(client, desk, operator, monkeypatch):
    monkeypatch.setattr("console.admin.approvals.inbox.ROWS", 2)
    monkeypatch.setattr("console.admin.approvals.inbox.MAX_SCANNED_ROWS", 4)
    desk.tool.polling = True
    desk.tool.save()
    approvals = [
        desk.approval(amount=n, currency="EUR" if n in (0, 7, 8, 9, 11) else "USD") for n in range(12)
    ]
    Approval.objects.update(status="approved", decided_at=timezone.now())
    client.force_login(operator)

    found, query = [], ["?decided&q=eur"]
    while query:
        page = client.get(f"/admin/approvals/{query[0]}".replace("&amp;", "&"))
        found += shown(page)
        query = re.findall(r'href="([^"]+)">Older', page.text)
    assert found == [approvals[n].pk for n in (11, 9, 8, 7, 0)]


def test_a_card_tells_what_was_done_and_reads_cannot_hide_an_action(client, desk, operator):
    approval = desk.approval(amount=1)
    for number, risk in enumerate(["risky", *["read"] * 6]):
        name = "look_up" if risk == "read" else "charge"
        approval.task.calls.create(
            key=number, kind="tool", name=name, risk=risk, status="done", args={"n": number}
        )

    so_far = Caller(operator).get(f"approvals/{approval.pk}/").json()["so_far"]
    assert [one["args"]["n"] for one in so_far["calls"]] == [0, 3, 4, 5, 6]
    assert (so_far["earlier_actions"], so_far["earlier_reads"]) == (0, 2)
    client.force_login(operator)
    page = client.get("/admin/approvals/").text
    assert all(
        text in page for text in ("<code>charge</code>", "2 earlier calls are not shown.", ">Hello</div>")
    )
    assert "That includes 0" not in page

    for number in range(4):
        approval.task.calls.create(key=f"more-{number}", kind="tool", name="pay", risk="write", status="done")
    page = client.get("/admin/approvals/").text
    assert all(text in page for text in ("3 earlier calls are not shown.", "That includes 1 action."))


def test_a_card_and_its_trajectory_show_its_terms_as_they_change(client, desk, operator, admin):
    finance, leads = (save_group(name, ["admin"], actor=SYSTEM) for name in ("finance", "leads"))
    desk.rule(
        "", approvals=2, group=finance, not_requester=True, expiry=900, escalate_after=60, escalate_to=leads
    )
    approval = desk.approval(amount=1)
    client.force_login(operator)
    page = client.get("/admin/approvals/").text
    for text in (
        "0 of 2",
        "Approvers: finance",
        "Escalates to leads",
        "expires",
        "someone else must approve",
    ):
        assert text in page
    assert ('value="approve"' in page, 'value="reject"' in page) == (False, True)

    decide(approval.pk, "approve", actor=admin)
    decide(approval.pk, "edit", args={"amount": 2}, actor=admin)
    Approval.objects.update(escalates_at=timezone.now() - timedelta(seconds=1))
    escalate_approvals()
    page = client.get("/admin/approvals/").text
    assert all(text in page for text in ("1 of 2", "Edited 1 time", "Escalated to leads", "finance, leads"))
    steps = client.get(f"/admin/tasks/{approval.task_id}/steps/").text
    assert all(text in steps for text in ("<dt>Vote</dt>", "<dt>Edited</dt>", "1 of 2 approvals", "to leads"))
