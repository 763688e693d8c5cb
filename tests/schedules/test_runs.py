import re
from datetime import timedelta

import pytest
from django.utils import timezone

from console.actions.tasks.controls import cancel_task
from console.models import AuditEntry, Schedule, Task
from console.queries.access import SYSTEM
from console.schedules.actions import fire_due_schedules
from tests.harness.caller import Caller, page_text
from tests.harness.config_files import apply_yaml
from tests.harness.query_counts import queries_of


@pytest.fixture
def schedule(client, agent, admin):
    client.force_login(admin)
    apply_yaml("schedules: {daily: {agent: clerk, user: admin, input: Hello, cron: '@daily'}}")
    return Schedule.objects.get()


def fire():
    Schedule.objects.update(next_at=timezone.now() - timedelta(seconds=1))
    fire_due_schedules()


def test_a_skipped_run_stays_listed_with_its_reason_between_the_tasks(client, schedule):
    Schedule.objects.update(skip_if_busy=True)
    fire()
    fire()
    first = Task.objects.get()
    listed = client.get("/admin/console/schedule/").text
    assert "its last task had not ended" in listed
    assert f"/admin/tasks/{first.pk}/" in listed
    cancel_task(first.pk, actor=SYSTEM)
    fire()
    second = Task.objects.first()
    runs = (
        f"Queued Task {second.short_id} .* No task Skipped: its last task had not ended. .* {first.short_id}"
    )
    for path in (f"schedules/{schedule.pk}/runs/", f"console/schedule/{schedule.pk}/change/"):
        page = client.get(f"/admin/{path}")
        assert re.search(runs, page_text(page))
        assert f"/admin/tasks/{first.pk}/" in page.text
    assert AuditEntry.objects.get(action="schedule.skipped").facts.keys() == {"due", "reason"}


def test_runs_from_before_causes_and_those_whose_task_is_gone_are_listed(client, schedule):
    about = {"subject_type": "schedule", "subject_id": schedule.pk}
    AuditEntry.objects.create(**about, action="schedule.skipped", data={"reason": "Skipped: of old."})
    AuditEntry.objects.create(**about, action="schedule.fired", data={"task": "0" * 32})
    AuditEntry.objects.create(
        **about | {"subject_id": 99}, action="schedule.skipped", data={"reason": "Other"}
    )
    text = page_text(client.get(f"/admin/schedules/{schedule.pk}/runs/"))
    assert re.search("Its task has been deleted. .* Skipped: of old.", text)
    assert "Other" not in text


def test_one_minute_is_singular(schedule):
    Schedule.objects.update(late_minutes=1, cron="0 0 29 2 *")
    fire()
    assert Schedule.objects.get().last_problem == "Skipped: no worker ran within 1 minute of its time."


def test_a_clients_cron_is_listed_with_its_owner(client, schedule, service):
    body = {"assistant_id": "clerk", "schedule": "0 9 * * *", "input": {}}
    cron_id = Caller(service).post("http://testserver/langgraph/runs/crons", body).json()["cron_id"]
    assert f"cron {cron_id[:8]} service clerk" in page_text(client.get("/admin/console/schedule/"))
    Schedule.objects.filter(cron_id=cron_id).update(end_user="ada")
    assert "End user ada · service" in page_text(client.get("/admin/console/schedule/"))


def test_no_list_makes_a_query_for_each_row(client, schedule):
    def counts():
        paths = ("console/schedule/", f"schedules/{schedule.pk}/runs/")
        return [len(queries_of(client.get, f"/admin/{path}")) for path in paths]

    fire()
    one = counts()
    for _ in range(28):
        fire()
    for number in range(29):
        Schedule.objects.create(
            name=number, agent=schedule.agent, user=schedule.user, input="Hi", cron="@daily"
        )
    fire()
    assert counts() == one
