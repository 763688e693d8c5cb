from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from console.actions.agents.levels import set_level
from console.actions.approvals.approval_requests import request_action_approval, request_budget_approval
from console.actions.approvals.decisions import decide
from console.actions.operations import rollups
from console.actions.tasks.controls import complete_task, retry_task
from console.actions.tasks.submissions import submit_task
from console.actions.tasks.transactions import lock_task
from console.models import Call, Event, Quota, Tally, TallyMark, Task, ToolRule
from console.policy.histogram import bucket_of, percentile
from console.policy.lifecycle import Reason, failure
from console.protocol.causes import because, verbatim
from console.queries import dashboard
from tests.harness.caller import Caller, page_text, refusal
from tests.harness.query_counts import queries_of
from tests.harness.rows import end_task, record_model_call, roll_up


def ago(**length):
    return timezone.now() - timedelta(**length)


def part(row, *names):
    return tuple(row[name] for name in names)


@pytest.mark.parametrize("range", ["1h", "24h", "7d", "30d"])
def test_only_live_tasks_count_in_success_and_latency_but_every_task_in_cost(
    figures, make_task, operator, range
):
    for seconds, status in [(10, "succeeded"), (10, "succeeded"), (10, "succeeded"), (100, "failed")]:
        end_task(record_model_call(make_task(created_at=ago(seconds=seconds))), status)
    end_task(make_task(created_at=ago(days=1)), "cancelled")
    complete_task(make_task(status="manual", created_at=ago(days=1)).pk, "Done by hand", actor=operator)
    for other in ({"mode": "shadow"}, {"background": True}):
        end_task(record_model_call(make_task(created_at=ago(days=1), **other)), "failed")
    end_task(record_model_call(make_task(mode="replay"), replayed=True), "failed")

    found = figures(range=range)
    total = found["total"]
    assert part(total, "succeeded", "failed", "cancelled", "by_people", "success_rate") == (3, 1, 1, 1, 0.75)
    assert part(total, "latency_p50", "latency_p95", "latency_mean") == pytest.approx(
        (10, 100, 32.5), rel=0.15
    )
    for row in (total, *found["agents"], *found["models"], *found["users"]):
        assert part(row, "model_calls", "input_tokens", "output_tokens", "cost") == (6, 600, 60, 1.5)
    assert [row["name"] for by in ("agents", "models", "users") for row in found[by]] == [
        "clerk",
        "small",
        "requester",
    ]
    assert part(found["models"][0], "succeeded", "latency_mean") == (4, 2)
    assert sum(period["input_tokens"] for period in found["periods"]) == 600
    assert part(found["periods"][0], "success_rate", "latency_p50", "decision_p50") == (None, None, None)


def test_approvals_per_task_and_the_tools_that_cause_them(
    figures, agent, make_task, operator, requester, client
):
    tasks = [submit_task("clerk", "Go", actor=by) for by in (requester, operator, operator, operator)]
    shadow = submit_task("clerk", "Go", actor=operator, mode="shadow")
    for task, tool, decision in [
        (tasks[0], "refund", "approve"),
        (tasks[1], "refund", "reject"),
        (tasks[1], "refund", "approve"),
        (tasks[1], "mail", "approve"),
        (tasks[2], "refund", None),
        (shadow, "mail", None),
    ]:
        with lock_task(Task.objects.filter(pk=task.pk)) as locked:
            call = Call(task=locked, key=locked.last_seq, kind="tool", name=tool, args={})
            request_action_approval(locked, call, ToolRule(), because("risky", tool=tool))
        if decision:
            decide(task.approvals.last().pk, decision, actor=operator)
    with lock_task(Task.objects.filter(pk=tasks[3].pk)) as locked:
        request_budget_approval(locked, failure(Reason.BUDGET_EXCEEDED, verbatim("Used up.")))

    found = figures()
    for row in (found["total"], *found["agents"]):
        assert part(row, "submitted", "approvals", "approvals_per_task") == (4, 6, 1.5)
    assert [part(row, "name", "approvals", "decisions", "approved") for row in found["tools"]] == [
        ("refund", 4, 3, 2),
        ("(budget)", 1, 0, 0),
        ("mail", 1, 1, 1),
    ]
    assert [part(row, "name", "approvals") for row in figures(requester)["tools"]] == [("refund", 1)]
    client.force_login(operator)
    text = page_text(client.get("/admin/figures/"))
    assert "Approvals per task 1.5 (6 for 4 new tasks)" in text
    assert (
        "refund 4 1 3 66.6% Requests for more budget 1 0.25 0 – mail 1 0.25 1 100% Total 6 1.5 4 75%" in text
    )


def test_home_leads_an_admin_to_proposed_rules_and_to_unclassed_tools(
    approval, agent, client, admin, operator
):
    agent.rules.create(name="refund")
    Event.objects.create(
        task=approval.task, seq=99, kind="approval.requested", data={"approval": approval.pk}
    )
    roll_up()
    proposals, review = reverse("admin:proposals"), f"{reverse('admin:review_tools')}?agent=clerk"
    for user in (admin, operator):
        client.force_login(user)
        shown = [proposals in client.get("/admin/figures/").text, review in client.get("/admin/").text]
        assert shown == [user == admin] * 2
    client.force_login(admin)
    assert "refund" in page_text(client.get(review))


def test_a_task_that_a_quota_delays_is_submitted_once(figures, agent, requester):
    Quota.objects.create(user=requester, daily_tasks=1)
    tasks = [submit_task("clerk", "Go", actor=requester) for _ in range(2)]
    assert [task.events.first().kind for task in tasks] == ["task.queued", "limit.applied"]
    assert figures()["total"]["submitted"] == 2


def test_each_table_adds_up_to_the_charts_and_names_only_people(make_task, client, operator, monkeypatch):
    monkeypatch.setattr(dashboard, "MAX_NAMES", 3)
    own_accounts = [User.objects.create(username=name) for name in ("(end users)", "(evaluations)")]
    end_task(record_model_call(record_model_call(make_task(by=own_accounts[0]))), "cancelled")
    end_task(record_model_call(record_model_call(make_task(by=own_accounts[1], background=True), "judge")))
    complete_task(make_task(status="manual").pk, "Done by hand", actor=operator)
    for number in range(3):
        by = User.objects.create(username=f"user{number}")
        end_task(record_model_call(make_task(by=by), f"model{number}"), "failed" if number else "succeeded")
    roll_up()

    client.force_login(operator)
    page = client.get("/admin/figures/")
    headlines = {chart.key: chart.headline for chart in page.context["charts"]}
    assert (headlines["ended"], headlines["tokens"], headlines["cost"]) == ("5", "770", "$1.75")
    agents, models, users = page.context["tables"]
    for table in (agents, models, users):
        assert sum(row.sums.tokens for row in table.rows) == table.total.tokens == 770
        assert sum(row.sums.model_calls for row in table.rows) == 7
    assert [sum(row.sums.ended for row in table.rows) for table in (agents, users)] == [5, 5]
    assert [(row.label, bool(row.url)) for row in users.rows] == [
        ("user0", True),
        ("Clients' end users, together", False),
        ("Evaluation runs", False),
        ("3 others", False),
    ]
    assert "clerk 5 33.3%" in page_text(page)


def test_estimated_tokens_are_marked(figures, make_task, client, viewer):
    client.force_login(viewer)
    task = record_model_call(make_task())
    assert figures()["total"]["estimated_calls"] == 0
    assert "≈" not in client.get("/admin/figures/").text
    record_model_call(task, "silent", estimated=True)
    assert {row["name"]: row["estimated_calls"] for row in figures()["models"]} == {"small": 0, "silent": 1}
    page = client.get("/admin/figures/").text
    assert all(text in page for text in ("≈ 220", "Calls with estimated tokens: 1", "≈</abbr> 110"))


def test_the_form_of_a_limit_in_dollars_names_the_models_that_it_would_refuse(
    figures, make_task, client, admin
):
    task = record_model_call(record_model_call(make_task()), "unheard-of", cost=None)
    figures()
    client.force_login(admin)
    for path in ("quota/add", f"agent/{task.agent_id}/change"):
        assert "are in use and have no price: unheard-of." in client.get(f"/admin/console/{path}/").text


def test_an_unknown_cost_is_never_zero(figures, make_task, client, viewer):
    client.force_login(viewer)
    task = record_model_call(make_task(), "unheard-of", cost=None)
    assert part(figures()["total"], "cost", "known_cost", "unpriced_calls") == (None, 0, 1)
    assert client.get("/admin/figures/").context["charts"][-2].headline == "unknown"

    record_model_call(task)
    assert {row["name"]: row["cost"] for row in figures()["models"]} == {"unheard-of": None, "small": 0.25}
    assert client.get("/admin/figures/").context["charts"][-2].headline == "$0.25 + unknown"


def test_a_retried_task_ends_twice_and_pays_once_and_its_figures_outlive_it(figures, make_task, operator):
    task = end_task(record_model_call(make_task()), "failed")
    assert figures()["total"]["success_rate"] == 0
    retry_task(task.pk, actor=operator)
    end_task(record_model_call(task))
    before = figures()
    assert part(before["total"], "failed", "succeeded", "cost") == (1, 1, 0.5)

    Task.objects.all().delete()
    assert figures()["total"] == before["total"]
    roll_up(later=1000)
    end_task(make_task())
    roll_up(later=1000)
    ever = Tally.objects.get(span=Tally.Span.EVER, facet="agent", name="clerk")
    assert (ever.failed, ever.succeeded, ever.cost) == (1, 2, 0.5)
    assert set(Tally.objects.values_list("span", flat=True)) == {Tally.Span.DAY, Tally.Span.EVER}


def test_an_event_that_commits_late_is_counted_once_and_a_rollback_is_forgotten(figures, make_task):
    task = make_task(status="held")

    def commit(*ids):
        Event.objects.bulk_create(Event(pk=pk, task=task, seq=pk, kind="task.failed") for pk in ids)
        return figures()["total"]["failed"]

    assert [commit(1, 5, 7), commit(3), commit(), commit(2, 8)] == [3, 4, 4, 6]
    assert [gap[:2] for gap in TallyMark.objects.get().gaps] == [[4, 4], [6, 6]]
    Event.objects.create(pk=4, task=task, seq=4, kind="task.failed")
    roll_up(later=2)  # Even after a long outage, a gap gets a last look.
    assert (commit(), TallyMark.objects.get().gaps) == (7, [])


def test_a_backlog_is_worked_off_in_batches_and_an_idle_console_writes_nothing(make_task, monkeypatch):
    monkeypatch.setattr(rollups, "BATCH_SIZE", 2)
    roll_up()
    with_no_tasks = queries_of(roll_up)
    for _ in range(5):
        end_task(make_task())
    for counted in (2, 4, 5):
        rollups.roll_up()
        assert Tally.objects.get(span=Tally.Span.EVER, facet="total").succeeded == counted
    roll_up(later=2)
    idle = queries_of(roll_up)
    assert len(idle) == len(with_no_tasks)
    assert all(sql.startswith("SELECT") for sql in idle)


def test_of_two_workers_that_read_the_same_mark_only_one_counts(figures, make_task, monkeypatch):
    end_task(make_task())
    begin = rollups.short_transaction

    def overtaken():
        monkeypatch.setattr(rollups, "short_transaction", begin)
        roll_up()
        return begin()

    monkeypatch.setattr(rollups, "short_transaction", overtaken)
    assert figures()["total"]["succeeded"] == 1


def test_the_queue_its_peak_and_the_time_to_decision(figures, make_task, make_approval, operator):
    queued = [make_task(), make_task(by=operator), make_task(background=True)]
    make_task(status="running", lease_until=timezone.now())
    approval = make_approval(created_at=ago(minutes=5))
    assert part(figures()["now"], "queued", "running", "waiting") == (2, 1, 1)
    for task in queued:
        end_task(task)
    decide(approval.pk, "approve", actor=operator)

    found = figures()
    assert (found["now"]["queued"], *part(found["total"], "most_queued", "most_running", "decisions")) == (
        1,
        2,
        1,
        1,
    )
    assert found["total"]["decision_p50"] == pytest.approx(300, rel=0.1)


def test_a_requester_sees_only_their_own_work(figures, make_task, requester, operator, client):
    end_task(record_model_call(make_task()))
    end_task(record_model_call(make_task(background=True), "judge"))
    record_model_call(make_task(by=operator), "large")
    set_level("L2", "A private matter", actor=operator)
    set_level("L3", "Over", actor=operator)

    own, everyone = figures(requester), figures()
    assert (own["now"]["queued"], own["total"]["most_queued"], own["total"]["cost"], own["users"]) == (
        0,
        0,
        0.25,
        [],
    )
    assert [row["name"] for row in own["models"]] == ["small"]
    assert part(own["level_changes"][0], "level", "by", "reason") == ("L2", None, None)
    assert (everyone["total"]["cost"], everyone["level_changes"][0]["reason"]) == (0.75, "A private matter")
    client.force_login(requester)
    page = client.get("/admin/").text
    assert "small" in page
    assert not [word for word in ("large", "judge", "A private matter", "By user") if word in page]


def test_the_figures_read_no_ended_task_and_cost_the_same_at_30_as_at_1(make_task, client, operator):
    client.force_login(operator)
    counts = []
    for numbers in (range(1), range(1, 30)):
        for number in numbers:
            end_task(record_model_call(make_task(), f"model {number}"))
            set_level("L2", "A test", actor=operator, agent_name="clerk")
        roll_up()
        with CaptureQueriesContext(connection) as made:
            assert "model 0" in client.get("/admin/figures/").text
        (of_tasks,) = [one["sql"] for one in made.captured_queries if "console_task" in one["sql"]]
        assert "IN ('queued', 'running', 'waiting', 'held', 'manual')" in of_tasks
        counts.append(len(made))
    assert counts[0] == counts[1]
    assert "1h, 24h" in refusal(Caller(operator).get("dashboard/?range=1y"))


@given(st.lists(st.floats(0.001, 1e7), min_size=1))
def test_a_median_is_within_five_percent(lengths):
    buckets = list(map(bucket_of, lengths))
    exact = sorted(lengths)[(len(lengths) - 1) // 2]
    assert percentile({one: buckets.count(one) for one in buckets}, 0.5) == pytest.approx(exact, rel=0.05)


@pytest.fixture
def figures(operator):
    def read(user=operator, range="24h"):
        roll_up()
        return Caller(user).get(f"dashboard/?range={range}").json()

    return read
