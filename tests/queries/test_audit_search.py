import pytest
from django.db import connection

from console.actions.agents.levels import set_level
from console.actions.approvals.decisions import decide
from console.actions.audit import audit
from console.actions.configuration import configure
from console.actions.tasks.submissions import submit_task
from console.models import Agent, Approval, Task
from console.queries import keyset_pagination
from console.queries.audit_search import search_audit_log
from tests.harness.caller import Caller, refusal
from tests.harness.rows import ask_about_refund

PAGE = "/admin/console/auditentry/"


@pytest.fixture
def search(client):
    """The actions that the page lists, oldest first, once the API has been seen to agree."""

    def run(user, /, **query):
        client.force_login(user)
        rows = client.get(PAGE, query).context["found"].rows
        assert [row["id"] for row in client.get("/api/v1/audit/", query).json()["results"]] == [
            row.pk for row in rows
        ]
        return [row.action for row in reversed(rows)]

    return run


@pytest.fixture
def rejected(task, operator):
    approval = ask_about_refund(task)
    Approval.objects.update(args={"amount": 4711, "address": "Quay Street"})
    decide(approval.pk, "reject", message="请致电 13812345678 first", actor=operator)
    return task


def test_entries_are_found_by_what_their_rows_show(rejected, search, admin, viewer):
    set_level("L2", 'A "fire" drill', actor=admin)
    cases = {
        "DRILL": ["level.changed"],
        '"level: L2"': ["level.changed"],
        'reason: fire"': ["level.changed"],
        "4711 operator": ["approval.rejected"],
        "致电": ["approval.rejected"],
        f'"task {rejected.short_id}" rejected': ["approval.rejected"],
        "drill 4711": [],
        "erasable": [],
    }
    for user in (admin, viewer):
        assert {q: search(user, q=q) for q in cases} == cases
    for guess in ("13812345678", "1381234", "quay"):
        assert (search(admin, q=guess), search(viewer, q=guess)) == (["approval.rejected"], [])


def test_entries_are_found_by_task_however_old_and_after_it_is_deleted(
    rejected, search, operator, monkeypatch
):
    monkeypatch.setattr(keyset_pagination, "WINDOW", 4)
    replay = submit_task("clerk", "Again", actor=operator)
    Task.objects.filter(pk=replay.pk).update(origin=rejected)
    audit("task.replayed", replay, actor=operator, origin=rejected.pk)
    for _ in range(5):
        submit_task("clerk", "Another", actor=operator)

    own = ["task.submitted", "approval.rejected"]
    for text in (rejected.short_id, str(rejected.pk).upper()):
        assert (search(operator, task=text), search(operator, q=text)) == (own, [*own, "task.replayed"])
    assert search(operator, task=f"{rejected.short_id}-0000-0000-0000-000000000000") == []
    Task.objects.all().delete()
    assert search(operator, task=rejected.pk, action="Approval.Rejected", actor="OPERATOR") == own[1:]
    assert "first 8 characters" in refusal(Caller(operator).get("audit/?task=junk"))


def test_sqlite_finds_a_task_s_entries_by_their_index(operator):
    sql, params = search_audit_log(operator, task="0123abcd").matching.order_by("-at").query.sql_with_params()
    with connection.cursor() as cursor:
        assert "audit_entries_of_task" in str(cursor.execute(f"EXPLAIN QUERY PLAN {sql}", params).fetchall())


def test_the_filters_offer_the_actions_and_actors(rejected, client, viewer):
    client.force_login(viewer)
    page = client.get(PAGE, {"action": "TASK.submitted"})
    assert page.context["choices"] == {
        "action": ["approval.rejected", "task.submitted", "user.added", "user.changed"],
        "actor": ["operator", "viewer", "(system)", "(command line)"],
    }
    assert "<option selected>task.submitted" in page.text
    assert f'href="{PAGE}?task={rejected.pk}"' in page.text


def test_a_change_is_drawn_and_found_as_a_change(agent, approval, search, client, admin):
    configure(agent.rules.create(name="pay"), {"risk": "write"}, actor=admin)
    Agent.objects.update(description="Old. " * 100)
    configure(Agent.objects.get(), {"description": "Files papers."}, actor=admin)
    Approval.objects.update(args={"from": "savings", "to": "current"})
    decide(approval.pk, "reject", actor=admin)

    for q in ("risk: (none) → write", '"risk: (none) → write"', "NONE) risk"):
        assert search(admin, q=q) == ["toolrule.changed"]
    page = client.get(PAGE).text
    assert all(text in page for text in ("(none) → write", "… → Files papers.", "savings"))
    assert "savings →" not in page
