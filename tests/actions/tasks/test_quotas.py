from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from console.actions.configuration import configure
from console.actions.tasks.controls import pause_task, resume_task
from console.actions.tasks.submissions import submit_task
from console.models import Quota, Task
from tests.harness.caller import Caller
from tests.harness.leases import claim_next
from tests.harness.limits import applied_limits

pytestmark = pytest.mark.usefixtures("agent")


def submit(user):
    return submit_task("clerk", "Hello", actor=user)


def days_until_start(task):
    task.refresh_from_db()
    return (task.not_before.date() - timezone.now().date()).days


def claim_all():
    return list(iter(lambda: claim_next("worker"), None))


def test_tasks_over_the_quota_are_accepted_and_told_their_day(operator, requester):
    Quota.objects.create(daily_tasks=2)
    tasks, other = [submit(operator) for _ in range(5)], submit(requester)
    assert [days_until_start(task) for task in tasks] == [0, 0, 1, 1, 2]
    assert (tasks[2].status, tasks[2].stop_reason) == ("queued", "quota_exceeded")
    assert f"starts on {tasks[2].not_before:%Y-%m-%d} at 00:00 UTC" in tasks[2].stop_detail
    assert set(claim_all()) == {*tasks[:2], other}

    day = timedelta(days=1)
    Task.objects.update(not_before=F("not_before") - day, started_at=F("started_at") - day)
    assert claim_all() == tasks[2:4]


def test_a_users_own_quota_outranks_everyones(operator):
    Quota.objects.create(daily_tasks=1)
    Quota.objects.create(user=operator, daily_tasks=2)
    assert [days_until_start(submit(operator)) for _ in range(3)] == [0, 0, 1]


@pytest.mark.parametrize("quota", [{"daily_tokens": 100}, {"daily_cost": 2}])
def test_a_quota_used_up_after_submission_holds_the_task_back(operator, quota):
    Quota.objects.create(**quota)
    first, second = submit(operator), submit(operator)
    assert claim_next("worker") == first
    Task.objects.filter(pk=first.pk).update(input_tokens=100, known_cost=2)
    assert (claim_all(), days_until_start(second)) == ([], 1)


@pytest.mark.parametrize("paused", [False, True])
def test_raising_the_cap_ends_the_cool_down(
    agent, admin, operator, django_capture_on_commit_callbacks, paused
):
    configure(agent, {"daily_spend_cap": 1}, actor=admin)
    Task.objects.filter(pk=submit(admin).pk).update(known_cost=1, started_at=timezone.now(), status="failed")
    task = submit(operator)
    assert "spend cap of 1 US dollars" in task.stop_detail
    if paused:
        pause_task(task.pk, actor=operator)
        resume_task(task.pk, actor=operator)
    assert claim_all() == []
    with django_capture_on_commit_callbacks(execute=True):
        configure(agent, {"daily_spend_cap": 2}, actor=admin)
    assert claim_all() == [task]


def test_over_the_cap_a_task_moves_to_the_cheaper_model(scene):
    with scene.setting("agent", "agent", daily_spend_cap=0, over_quota="cheaper", cheaper_model="small"):
        task = scene.start("agent", "Done.")
        scene.answer(task)
    assert (scene.requests()[0]["model"], applied_limits(scene, task)) == ("small", ["quota"])


def test_submissions_are_limited_per_user(operator, requester):
    assert Quota().submissions_per_minute == 600
    Quota.objects.create(submissions_per_minute=2)
    api, body = Caller(operator), {"agent": "clerk", "input": "Hello"}
    answers = [api.post("tasks/", body) for _ in range(3)]
    assert [each.status_code for each in answers] == [202, 202, 429]
    assert 50 < int(answers[2]["Retry-After"]) <= 60
    assert Caller(requester).post("tasks/", body).status_code == 202
    Task.objects.update(created_at=F("created_at") - timedelta(minutes=1))
    assert api.post("tasks/", body).status_code == 202


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["cap", "quota"])
def test_under_a_limit_in_dollars_a_model_without_a_price_is_not_called_until_it_has_one(scene, limit):
    def set_to(dollars):
        cap, quota = (
            {"agents": {"agent": {"daily_spend_cap": dollars}}},
            {"quotas": {"everyone": {"daily_cost": dollars}}},
        )
        scene.stack.apply(cap if limit == "cap" else quota, load=False)

    set_to(1000)
    try:
        task = scene.api.until(scene.start("agent", "Done."), "failed")
        assert (task["stop_reason"], scene.requests()) == ("no_price", [])
        scene.stack.apply(
            {"prices": {scene.stack.env["OPENAI_MODEL"]: {"input": 0, "output": 0}}}, load=False
        )
        scene.api.post(f"tasks/{task['id']}/retry/")
        assert scene.answer(task) == "Done."
    finally:
        set_to(None)
        scene.stack.query("DELETE FROM console_price")
