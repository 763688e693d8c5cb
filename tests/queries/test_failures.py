import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from console.actions.tasks.controls import retry_task
from console.actions.tasks.transactions import lock_task, record_event, set_status
from console.models import Agent, AuditEntry, Task
from console.policy.failures import error_kind
from console.policy.lifecycle import Reason, failure
from console.protocol.causes import verbatim
from console.queries import failures
from tests.harness.caller import Caller, page_text, refusal
from tests.harness.query_counts import queries_of
from tests.harness.seeded import SEEDED

PAGE = "/admin/tasks/failures/"

# The texts in a row are one error, and each row is another.
ERRORS = [
    ("KeyError: 'customer'",),
    ("KeyError: 'order'",),
    ("KeyError: 17", "KeyError: 40213"),
    ("IndexError: 17",),
    ("S3Error: denied",),
    ("EC2Error: denied",),
    ("ValueError: No order A-1004.", "ValueError: No order A-7."),
    ("ValueError: No refund A-1004.",),
    ("ValueError: amount 1,200.50 is over 40", "ValueError: amount -3 is over 400"),
    ("ValueError: 1 item went bad: [3]", "ValueError: 3 items went bad: [3, 14, 15]"),
    ("ValueError: 订单1004不存在", "ValueError: 订单88不存在"),
    ("ValueError: 订单1004已退款",),
    ("Error: no mailbox ann@example.com", "Error: no mailbox bo.b+1@shop.test"),
    ("Error: call_9fXk2LmQ was lost", "Error: call_aBcDeFgHiJkLmNoPqRsT was lost"),
    ("Error: late at 2026-03-01T09:30:00+00:00", "Error: late at 2027-11-21 19:03:59"),
    ("TypeError: <Cart object at 0x7f3a2c>", "TypeError: <Cart object at 0x55aa01>"),
    ("Error code: 401 - request req_8a1", "Error code: 401 - request req_77bc"),
    ("Error code: 503 - request req_8a1",),
    ("Timeout: 'https://a.test/wiki/Tea?q=x'", "Timeout: 'https://a.test/wiki/Coffee'"),
    ("Timeout: 'https://b.test/wiki/Tea'",),
    (
        "ValidationError: amount\n not a number [input_value='ten', input_type=str]",
        "ValidationError: amount\n not a number [input_value='a few', input_type=str]",
    ),
    (
        "The task has used up its budget of 25 model calls.",
        "The task has used up its budget of 1 model call.",
    ),
    ("The task has used up its budget of 25 steps.",),
]


def test_errors_that_differ_only_in_an_id_or_a_number_are_of_one_kind():
    kinds = [set(map(error_kind, texts)) for texts in ERRORS]
    assert [kind for kind in kinds if len(kind) > 1] == []
    assert len(set.union(*kinds)) == len(ERRORS)


@SEEDED
@given(st.uuids() | st.integers() | st.ip_addresses(v=4) | st.datetimes() | st.decimals(-1e6, 1e6, places=2))
def test_no_value_starts_a_kind_of_its_own(value):
    assert error_kind(f"LookupError: no row {value} here") == error_kind("LookupError: no row 1 here")


def fail(task, detail="KeyError: 1", reason=Reason.ERROR, nodes=()):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        for node in nodes:
            record_event(locked, "node.failed", node=node, error=detail)
        set_status(locked, failure(reason, verbatim(detail)))
    return locked


def groups(user, query=""):
    found = Caller(user).results(f"tasks/failures/?{query}")
    return [(len(one["tasks"]), one["agent"], one["stop_reason"], one["node"]) for one in found]


def test_failures_are_grouped_by_agent_reason_node_and_kind_of_error(make_task, operator):
    for number in range(4):
        fail(make_task(), f"KeyError: {number}", nodes=["charge", "billing"])
    for node in ("plan", "write", "plan"):
        fail(make_task(), "The provider is down.", Reason.PROVIDER_ERROR, [node])
    for _ in range(2):
        fail(make_task(), "KeyError: 9", nodes=["ship"])
    fail(make_task(), "TypeError: 9", nodes=["ship"])
    moved = fail(make_task(), "KeyError: 9", nodes=["ship"])
    Task.objects.filter(pk=moved.pk).update(agent=Agent.objects.create(name="packer"))
    for other in ({"mode": "shadow"}, {"background": True}):
        fail(make_task(**other))
    retry_task(fail(make_task()).pk, actor=operator)
    old = fail(make_task(), "", Reason.TIMEOUT)
    Task.objects.filter(pk=old.pk).update(ended_at=timezone.now() - timedelta(days=2))

    assert groups(operator) == [
        (4, "clerk", "error", "charge"),
        (3, "clerk", "provider_error", None),
        (2, "clerk", "error", "ship"),
        (1, "packer", "error", "ship"),
        (1, "clerk", "error", "ship"),
    ]
    assert groups(operator, "range=7D")[5:] == [(1, "clerk", "timeout", None)]
    assert groups(operator, "agent=Packer") == [(1, "packer", "error", "ship")]


def test_a_task_that_failed_again_is_grouped_by_its_last_failure(make_task, operator):
    task = retry_task(fail(make_task(), nodes=["charge"]).pk, actor=operator)
    fail(task, "TypeError: 2", nodes=["ship"])
    assert groups(operator) == [(1, "clerk", "error", "ship")]


def test_each_reader_sees_only_their_share(make_task, requester, operator, viewer, client):
    fail(make_task(), "Error: address: Quay Street")
    fail(make_task(by=operator), "Error: address: Elm Street")
    assert [[count for count, *_ in groups(user)] for user in (operator, requester)] == [[1, 1], [1]]
    (group,) = Caller(viewer).results("tasks/failures/")  # Two groups would tell that the addresses differ.
    assert group["stop_detail"] == "Error: address: [redacted]"

    for user, hidden in ((viewer, "Street"), (requester, "Elm")):
        client.force_login(user)
        for query in ("", f"?cause={group['key']}"):
            page = client.get(PAGE + query).text
            assert (hidden in page, 'name="task"' in page) == (False, False)
        assert "steer tasks" in refusal(Caller(user).post("tasks/retry/", {"tasks": group["tasks"]}), 403)


def test_home_leads_to_a_retry_of_exactly_the_tasks_that_were_shown(make_task, operator, client):
    plain, taken, again, restored, followed = tasks = [fail(make_task()) for _ in range(5)]
    Task.objects.filter(pk=restored.pk).update(restored_from=timezone.now())
    Task.objects.filter(pk=make_task().pk).update(thread=followed.thread, number=2, started_at=timezone.now())
    client.force_login(operator)
    home = client.get("/admin/")
    assert "5 tasks failed in the last hour" in page_text(home)
    assert f'<a href="{PAGE}" aria-label="Failures: 5">' in home.text
    page = client.get(PAGE)
    assert "Retry all 5" in page_text(page)
    seen = re.findall(r'name="task" value="(.*?)"', page.text)

    unseen = fail(make_task())
    for task in (taken, again):
        retry_task(task.pk, actor=operator)
    Task.objects.filter(pk=again.pk).update(status="failed", ended_at=again.ended_at + timedelta(seconds=1))
    answer = client.post("/admin/tasks/retry/?range=7d", {"task": seen}).json()

    assert answer["go_to"] == f"{PAGE}?range=7d"
    statuses = [Task.objects.get(pk=task.pk).status for task in (*tasks, unseen)]
    assert statuses == ["queued", "queued", *["failed"] * 4]
    assert AuditEntry.objects.filter(action="task.retried", subject_id=plain.pk).count() == 1
    text = page_text(client.get(answer["go_to"]))
    assert "1 task is being retried." in text
    causes = {taken: "is queued", again: "failed again", restored: "its own page", followed: "a later task"}
    for task, cause in causes.items():
        assert re.search(rf"1 task was not retried: {task.short_id} ?\. (?:(?!1 task).)*{cause}", text)


def test_the_api_retries_each_task_independently(make_task, api):
    task, missing = fail(make_task()), str(uuid4())
    (group,) = api.results("tasks/failures/")
    in_milliseconds = {"id": str(task.pk), "ended_at": task.ended_at.isoformat(timespec="milliseconds")}
    assert api.post("tasks/retry/", {"tasks": [{"id": missing}, in_milliseconds]}).json()["results"] == [
        {"id": missing, "status": None, "detail": "There is no such task."},
        {"id": str(task.pk), "status": "queued", "detail": None},
    ]
    assert "named twice" in refusal(api.post("tasks/retry/", {"tasks": group["tasks"] * 2}))
    assert "from 1 to 500" in refusal(api.post("tasks/retry/", {"tasks": []}))
    assert "500" in refusal(api.post("tasks/retry/", {"tasks": group["tasks"] * 501}))


@pytest.mark.parametrize("fields", [{}, {"task": "junk"}, {"task": f"{uuid4()} 0001-01-01T00:00+09:00"}])
def test_a_bad_retry_form_is_refused(client, operator, fields):
    client.force_login(operator)
    assert client.post("/admin/tasks/retry/", fields).status_code == 400


def test_more_failures_than_are_grouped_at_once_are_all_reached(
    make_task, api, client, operator, monkeypatch
):
    monkeypatch.setattr(failures, "MAX_FAILURES", 2)
    ids = [str(fail(make_task()).pk) for _ in range(5)]
    pages = [api.get("tasks/failures/").json()]
    while pages[-1]["next"]:
        pages.append(api.get(pages[-1]["next"]).json())
    assert [task["id"] for page in pages for task in page["results"][0]["tasks"]] == ids[::-1]
    client.force_login(operator)
    assert "Older failures" in client.get(PAGE).text


def test_the_page_makes_as_many_queries_for_30_causes_as_for_1(make_task, client, operator):
    client.force_login(operator)
    counts = []
    for numbers in (range(1), range(1, 30)):
        for number in numbers:
            fail(make_task(), nodes=[f"node {number}"])
        counts.append([len(queries_of(client.get, url)) for url in (PAGE, "/api/v1/tasks/failures/")])
    assert counts[0] == counts[1]
    assert len(client.get(f"{PAGE}?page=2").context["cards"]) == 10
