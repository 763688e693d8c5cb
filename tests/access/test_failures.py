"""What people see when something is wrong."""

from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from console.api.health import _check_database
from console.models import Task, Worker
from console.policy.limits import QUERY_CHARACTERS

BROWSER = {"Accept": "text/html,*/*;q=0.8"}


def failing(error):
    def refuse(*query):
        raise error

    return connection.execute_wrapper(refuse)


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (OperationalError("private cause"), 503, "The database is not available."),
        (RuntimeError("private cause"), 500, "The server failed."),
    ],
)
def test_a_failure_is_a_page_for_a_browser_and_json_for_a_form_or_a_program(admin, error, status, cause):
    client = Client(raise_request_exception=False)
    client.force_login(admin)

    with failing(error):
        page = client.get("/admin/tasks/", headers=BROWSER)
        sign_in = Client(raise_request_exception=False).post(
            "/admin/login/", {"username": "admin", "password": "x"}, headers=BROWSER
        )
        form, api = client.post("/admin/level/"), client.get("/api/v1/tasks/", headers=BROWSER)

    for response in (page, sign_in, form, api):
        assert response.status_code == status
        assert "private cause" not in response.text
    assert f"<h1>{cause}</h1>" in page.text
    assert f"<h1>{cause}</h1>" in sign_in.text
    assert cause in form.json()["error"]
    assert cause in api.json()["detail"]


def test_an_unknown_host_name_is_told_which_variable_to_set(client, db):
    response = client.get("/admin/", headers={"Host": "console.example.com", **BROWSER})
    assert response.status_code == 400
    assert "AGENTOPS_URL" in response.text


@pytest.mark.parametrize(
    ("query", "cause"),
    [("reason__regex=(", "no such filter"), (f"q={'a' * (QUERY_CHARACTERS + 1)}", "at most 1000 characters")],
    ids=["filter", "length"],
)
def test_a_list_says_why_it_refuses_a_query(client, viewer, query, cause):
    client.force_login(viewer)
    response = client.get(f"/admin/console/levelchange/?{query}")
    assert response.status_code == 400
    assert cause in response.text


def test_a_lost_workers_tasks_do_not_count_as_held(client, viewer, rows):
    now = timezone.now()
    Worker.objects.create(name="lost", concurrency=1, heartbeat_at=now - timedelta(hours=1))
    client.force_login(viewer)

    for lease, counts in ((now + timedelta(hours=1), (1, 0)), (now - timedelta(hours=1), (0, 1))):
        Task.objects.update(status="running", worker="lost", lease_until=lease)
        page, report = client.get("/admin/workers/").context, _check_database()
        assert (page["held"], page["stranded"]) == (report["tasks_held"], report["tasks_stranded"]) == counts
