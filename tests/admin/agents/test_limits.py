"""Setting limits in the admin, and seeing what they did on a task's page."""

import re
from decimal import Decimal

import pytest
from django.utils.html import strip_tags
from playwright.sync_api import expect

from console.actions.agents.levels import set_level
from console.models import AuditEntry, DegradationRule, Event, Price, Quota, Task
from console.queries.access import SYSTEM
from tests.harness.model import Failure, call


@pytest.fixture
def read(client, admin):
    client.force_login(admin)
    return lambda path: " ".join(strip_tags(client.get(f"/admin/{path}").text).split())


RULE = {"metric": "rejections", "threshold": 50, "window_minutes": 10, "min_samples": 4, "drop_to": "L1"}


@pytest.mark.parametrize(
    ("table", "form", "listed"),
    [
        (Price, {"model": "big", "input": "0.15", "output": "0"}, "big $0.15 $0.00"),
        (Quota, {"daily_cost": "2.5", "submissions_per_minute": 9}, "own No limit No limit $2.50 9"),
        (DegradationRule, RULE, "Over 50% of at least 4, within 10 min L1 off"),
    ],
)
def test_an_admin_adds_and_removes_a_limit_and_an_operator_cannot(
    client, read, admin, operator, table, form, listed
):
    name = table._meta.model_name
    client.post(f"/admin/console/{name}/add/", form)
    assert listed in read(f"console/{name}/")
    delete = f"/admin/console/{name}/{table.objects.get().pk}/delete/"
    for user, status in ((operator, 403), (admin, 302)):
        client.force_login(user)
        assert client.post(delete, {"post": "yes"}).status_code == status
    assert not table.objects.exists()
    entries = AuditEntry.objects.filter(subject_type=name)
    assert [entry.action for entry in entries] == [f"{name}.removed", f"{name}.added"]


def test_a_second_quota_for_everyone_is_refused(client, read):
    Quota.objects.create()
    assert (
        "such a quota already" in client.post("/admin/console/quota/add/", {"submissions_per_minute": 9}).text
    )


@pytest.mark.parametrize(
    ("cost", "known", "shown"),
    [
        (None, "0", "Costunknown"),
        (None, "0.25", "Cost$0.25 + unknown"),
        ("0.0000045", "0.0000045", "Cost$0.0000045"),
        ("0", "0", "Cost$0.00 "),
    ],
)
def test_only_a_cost_of_nothing_reads_as_zero(read, make_task, cost, known, shown):
    assert shown in read(f"tasks/{make_task(cost=cost, known_cost=known).pk}/")


def test_the_meters_count_every_allowance(read, agent, make_task):
    agent.budget_cost = Decimal("0.5")
    agent.save()
    agent.rules.create(name="pay", max_calls=3)
    task = make_task(allowances=2, model_calls=30, cost="0.6", running_seconds=12.4)
    task.calls.create(key="k", kind="tool", name="pay")
    page = read(f"tasks/{task.pk}/")
    for meter in ("Model calls30 / 50", "Cost$0.60 / $1.00", "Running time12 / 7,200 s", "pay1 / 6"):
        assert meter in page


def test_a_cooled_down_task_says_why_and_when_and_a_burst_gets_429(client, read, agent):
    Quota.objects.create(daily_tasks=1, submissions_per_minute=2)
    form = {"agent": "clerk", "input": "Hello"}
    *_, refused = (client.post("/admin/start/submit/", form) for _ in range(3))

    assert (refused.status_code, 0 < int(refused["Retry-After"]) <= 60) == (429, True)
    cooling, first = Task.objects.all()
    assert f"Starts {cooling.not_before:%Y-%m-%d %H:%M} UTC" in read(f"tasks/{cooling.pk}/")
    assert "Starts" not in read(f"tasks/{first.pk}/")
    assert read(f"tasks/{cooling.pk}/steps/").count("Quota: The daily quota of 1 task") == 1


def test_the_steps_mark_cache_hits_and_slow_tools(read, make_task):
    task = make_task(status="running", lease_until="2000-01-01T00:00Z")
    events = [
        ("tool.started", {"call": 1, "tool": "look", "args": "a"}),
        ("tool.finished", {"call": 1, "tool": "look", "cached": True}),
        ("tool.slow", {"call": 2, "tool": "dig", "args": "b"}),
        ("model.finished", {"call": 3, "model": "odd", "cost": None, "reply": {}}),
    ]
    for seq, (kind, data) in enumerate(events, 1):
        Event.objects.create(task=task, seq=seq, kind=kind, data=data)
        Task.objects.update(last_seq=seq)
        task.calls.create(pk=seq, key=seq)
    page = read(f"tasks/{task.pk}/steps/")
    assert (page.count("From the cache"), "look a From the cache" in page) == (1, True)
    assert "dig b Still working" in page
    assert "Costunknown" in read(f"tasks/{task.pk}/steps/details/?step=4")


def test_an_automatic_drop_is_explained_until_a_person_sets_the_level(read, admin):
    set_level("L2", "Automatic: 9 of 10 tasks failed.", actor=SYSTEM)
    assert "dropped to L2 by itself. Automatic: 9 of 10 tasks failed." in read("tasks/")
    set_level("L1", "Looking into it", actor=admin)
    assert "by itself" not in read("status/")


@pytest.mark.slow
def test_an_admin_sets_a_budget_grants_more_and_retries(office, sign_in, model):
    page = sign_in(office, "admin")

    def set_budget(calls, when_spent):
        page.goto("/admin/console/agent/")
        page.get_by_role("link", name="mailer").click()
        page.get_by_role("button", name="Analysis").click()
        expect(page.locator("[name=budget_tokens]")).to_have_value("30000")
        page.fill("[name=budget_model_calls]", calls)
        page.select_option("[name=over_budget]", when_spent)
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_role("row", name="mailer")).to_contain_text(
            re.compile(f"{calls} model calls?, 30,000 tokens")
        )

    set_budget("1", "ask")
    prompt = model.script(call("no_such_tool"), Failure(401, message="Wrong key."), "All done.")
    page.goto(f"/admin/tasks/{office.api().submit('mailer', prompt)['id']}/")
    expect(page.locator(".card")).to_contain_text("mailer asks for more budget")
    expect(page.locator(".card .spent")).to_contain_text("1 / 1")
    page.get_by_role("button", name="Grant the budget again").click()
    expect(page.locator("#task-state")).to_have_text("Failed")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#answer")).to_contain_text("All done.")
    expect(page.locator("#task-status .meters")).to_contain_text("2 / 2")
    set_budget("25", "stop")
