import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from console.actions.agents.levels import set_level
from console.actions.tasks.controls import cancel_task
from console.db import clock
from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import Agent, AuditEntry, Channel, Delivery, Schedule, Task
from console.queries.access import SYSTEM
from console.schedules.actions import fire_due_schedules
from console.schedules.cron import due_times
from tests.harness import ROOT
from tests.harness.caller import Caller
from tests.harness.config_files import apply_yaml

DAILY = "agent: clerk, user: requester, input: Hello, cron: 30 9 * * *, time_zone: asia/shanghai"


def at(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)


@pytest.fixture
def fire(monkeypatch, requester):
    """A schedule for 01:30 UTC, set on 1 March. The function lets a worker look at the given times."""

    def fire(*times):
        for time in times:
            monkeypatch.setattr(timezone, "now", lambda time=time: at(time))
            fire_due_schedules()
        return Task.objects.count()

    Agent.objects.create(name="clerk")
    fire("03-01 00:00")
    change(DAILY)
    return fire


def change(keys):
    return apply_yaml(f"schedules: {{daily: {{{keys}}}}}")


def test_each_due_time_starts_one_task(fire):
    assert fire("03-01 01:29:59") == 0
    assert fire("03-01 01:30", "03-01 01:30", "03-01 01:30:01") == 1
    assert not change(DAILY).changes
    assert fire("03-02 01:30:00.4") == 2
    assert set(Task.objects.values_list("title", "requester__username", "status")) == {
        ("Hello", "requester", "queued")
    }
    assert len({task.thread_id for task in Task.objects.all()}) == 2


def test_a_faulty_schedule_does_not_stop_the_others(fire):
    apply_yaml(f"schedules: {{lost: {{{DAILY}}}}}")
    Schedule.objects.filter(name="lost").update(time_zone="Not/Here", next_at=at("03-01 01:00"))
    with pytest.raises(ValueError, match="no time zone"):
        fire("03-01 01:30")
    assert Task.objects.get() == Schedule.objects.get(name="daily").last_task


def test_at_l1_its_task_goes_to_people(fire):
    set_level("L1", "A drill", actor=SYSTEM)
    fire("03-01 01:30")
    assert Task.objects.get().status == "manual"


@pytest.mark.parametrize(("late", "tasks"), [("null", 1), (45, 1), (15, 0)])
def test_downtime_is_made_up_for_once(late, tasks, fire):
    change(f"late_minutes: {late}")
    assert fire("03-20 02:00", "03-20 02:01") == tasks
    schedule = Schedule.objects.get()
    assert (schedule.next_at, "no worker ran" in schedule.last_problem) == (at("03-21 01:30"), not tasks)


def test_the_time_that_it_was_off_is_not_made_up_for(fire):
    change("enabled: false")
    assert fire("03-05 12:00") == 0
    change("enabled: true")
    assert (fire("03-05 12:01"), fire("03-06 01:30")) == (0, 1)


def test_it_can_wait_for_its_last_task_and_keep_its_thread(fire):
    change("skip_if_busy: true, same_thread: true")
    assert fire("03-01 01:30", "03-02 01:30") == 1
    assert Schedule.objects.get().last_problem == "Skipped: its last task had not ended."
    cancel_task(Task.objects.get().pk, actor=SYSTEM)
    fire("03-03 01:30")
    assert Schedule.objects.get(last_problem="").last_task.number == 2


@pytest.mark.parametrize(
    ("table", "broken", "cause"),
    [
        (Agent, {"load_error": "ImportError: gone"}, "ImportError"),
        (User, {"is_active": False}, "may no longer"),
    ],
)
def test_a_task_that_cannot_start_is_reported_once(table, broken, cause, fire):
    Channel.objects.create(name="ops", url="env:UNSET")
    table.objects.update(**broken)
    assert fire("03-01 01:30", "03-01 01:31") == 0
    assert cause in Schedule.objects.get().last_problem
    assert cause in Delivery.objects.get().payload["text"]


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 2 * * *", "03-08 00:00", ["03-08 07:00", "03-09 06:30"]),
        ("0,30 2,3 * * *", "03-08 00:00", ["03-08 07:00", "03-08 07:30", "03-09 06:00"]),
        ("30 1 * * *", "11-01 00:00", ["11-01 05:30", "11-02 06:30"]),
        ("30 1 * * *", "11-01 06:10", ["11-02 06:30"]),
        ("30 * * * *", "11-01 05:00", ["11-01 05:30", "11-01 06:30", "11-01 07:30"]),
    ],
)
def test_when_the_clocks_change(cron, after, times):
    assert list(islice(due_times(cron, "America/New_York", at(after)), len(times))) == list(map(at, times))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("cron: 0 30 9 * * *", "daily.cron: Give five fields"),
        ("cron: 0 25 * * *", "daily.cron: Bad hour"),
        ("cron: 0 0 30 2 *", "daily.cron: Bad day"),
        ("cron: */5 * * * *", "line 1"),
        ("time_zone: Beijing", "daily.time_zone: There is no time zone"),
        ("time_zone: ../UTC", "There is no time zone"),
        ("agent: nobody", "daily.agent: There is no agent"),
        ("user: nobody", "daily.user: There is no such user"),
        ("user: viewer", "may not start tasks"),
        ("input: '{topic: cells}'", "daily.input: It starts with {, but is not JSON"),
        ("input: ' '", "The input is empty"),
    ],
)
def test_a_bad_schedule_names_the_cause_and_changes_nothing(keys, cause, fire, viewer):
    before = Schedule.objects.values().get()
    with pytest.raises((BadFile, Invalid), match=re.escape(cause)):
        change(keys)
    assert Schedule.objects.values().get() == before


def test_a_new_schedule_says_what_it_lacks(fire):
    with pytest.raises(Invalid, match=r"schedules\.new\.agent: is needed"):
        apply_yaml("schedules: {new: {cron: '@daily'}}")


def test_the_example_in_the_docs_is_listed_with_its_next_times(fire, viewer):
    Agent.objects.create(name="support")
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/schedules.md").read_text(), re.S)[1]
    apply_yaml(example.replace("scheduler", "requester") + "  daily: remove")
    (listed,) = Caller(viewer).results("schedules/")
    assert listed["next_times"] == [f"2026-03-0{day}T01:30:00Z" for day in range(2, 7)]


def test_it_is_changed_in_the_admin(fire, client, admin):
    client.force_login(admin)
    schedule = Schedule.objects.get()
    page = f"/admin/console/schedule/{schedule.pk}/change/"
    form = {
        "name": "daily",
        "enabled": "on",
        "agent": schedule.agent_id,
        "user": admin.pk,
        "input": '{"a": 1}',
    }
    assert "Bad minute" in client.post(page, form | {"cron": "60 * * * *", "time_zone": "UTC"}).text
    client.post(page, form | {"cron": "@daily", "time_zone": "Europe/Paris"})
    assert "Mon 2026-03-02 00:00 CET" in client.get(page).text
    fire("03-01 23:00")
    assert Task.objects.get().input == {"a": 1}
    assert Schedule.objects.get().next_at == at("03-01 23:00") + timedelta(days=1)


def test_a_schedule_gives_its_tasks_an_end_user_and_settings(fire, client, admin):
    keys = "end_user: ada, context: {limit: 3, password: hunter2}, config: {tags: [daily]}"
    assert "hunter2" not in str(change(keys).changes)
    assert change(keys).changes == []
    client.force_login(admin)
    url = f"/admin/console/schedule/{Schedule.objects.get().pk}/change/"
    page = client.get(url)
    assert "hunter2" not in page.text
    form = page.context["adminform"].form
    shown = {name: form[name].value() for name in form.fields if form[name].value() not in (None, False)}
    edited = {f"initial-{name}": value for name, value in shown.items()} | shown
    assert client.post(url, edited | {"context": shown["context"].replace("3", "4")}).status_code == 302

    fire("03-01 01:30")

    task = Task.objects.get()
    assert (task.user, task.requester.username) == ("ada", "requester")
    assert task.unmasked_settings() == {
        "context": {"limit": 4, "password": "hunter2"},
        "config": {"tags": ["daily"]},
    }
    assert "hunter2" not in str([entry.details for entry in AuditEntry.objects.all()])


def test_a_schedule_whose_context_does_not_fit_is_refused(fire):
    Agent.objects.update(context_schema={"properties": {"shop": {"type": "string"}}, "required": ["shop"]})

    with pytest.raises(Invalid, match="needs shop in its context"):
        change("input: Again")
    with pytest.raises(Invalid, match=r"schedules\.daily: “thread_id” is set by"):
        change("context: {thread_id: x}")


def test_a_viewer_reads_nothing_personal_in_why_a_run_was_skipped(fire, client, viewer):
    problem = "It could not start a task for dave@example.com."
    Schedule.objects.update(
        last_at=clock.now(), last_problem=problem, last_cause=[{"code": "text", "params": {"text": problem}}]
    )
    client.force_login(viewer)
    page = client.get("/admin/console/schedule/").text
    assert ("It could not start a task" in page, "dave@" in page) == (True, False)
