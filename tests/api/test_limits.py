from datetime import datetime, timedelta

from django.utils import timezone

from console.actions.approvals.approval_requests import request_budget_approval
from console.actions.tasks.transactions import lock_task, set_status
from console.models import Quota, Task
from console.policy.lifecycle import WAIT, Reason, failure
from console.protocol.causes import verbatim
from tests.harness.caller import Caller, refusal

HELLO = {"agent": "clerk", "input": "Hello"}


def test_an_operator_retries_a_failed_task_once(api, viewer, task):
    retry = f"tasks/{task.pk}/retry/"
    with lock_task(Task.objects.all()) as locked:
        set_status(locked, failure(Reason.PROVIDER_ERROR, verbatim("It is down.")))

    assert "needs the role" in refusal(Caller(viewer).post(retry), 403)
    retried = api.post(retry).json()
    assert (retried["status"], retried["stop_reason"], retried["ended_at"]) == ("queued", None, None)
    assert "its status is queued" in refusal(api.post(retry), 409)


def test_a_task_over_quota_is_accepted_and_says_when_it_starts(api, agent):
    Quota.objects.create(daily_tasks=1)
    first, second = (api.post("tasks/", HELLO).json() for _ in range(2))

    assert (first["not_before"], second["stop_reason"]) == (None, "quota_exceeded")
    wait = datetime.fromisoformat(second["not_before"]) - timezone.now()
    assert timedelta(0) < wait <= timedelta(days=1)
    assert api.post(f"tasks/{second['id']}/cancel/").json()["not_before"] is None


def test_too_many_submissions_get_429_but_a_repeat_gets_its_task(api, agent):
    Quota.objects.create(submissions_per_minute=1)
    key = {"Idempotency-Key": "one"}
    first, second = api.post("tasks/", HELLO, **key), api.post("tasks/", HELLO)

    assert "a minute" in refusal(second, 429)
    assert 0 < int(second["Retry-After"]) <= 60
    assert api.post("tasks/", HELLO, **key).json()["id"] == first.json()["id"]


def test_approving_a_budget_approval_grants_another_allowance(api, task):
    with lock_task(Task.objects.all()) as locked:
        request_budget_approval(locked, failure(Reason.BUDGET_EXCEEDED, verbatim("It is spent.")))
        set_status(locked, WAIT)

    [approval] = api.results("approvals/?kind=budget")
    assert (approval["reason"], approval["decisions"]) == ("It is spent.", ["approve", "reject"])
    api.post(f"approvals/{approval['id']}/decide/", {"decision": "approve"})
    after = api.get(f"tasks/{task.pk}/").json()
    assert (after["status"], after["usage"]["allowances"]) == ("queued", 2)
