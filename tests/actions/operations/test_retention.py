from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone

from console.actions.operations import deleting, retention
from console.actions.operations.owners import record_side_thread
from console.config.apply import apply_config
from console.config.schema.config_file import parse
from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import Approval, Event, Retention, Schedule, Task
from console.queries.access import SYSTEM
from console.releases.actions.recording import case_from_task
from console.schedules.actions import fire_due_schedules
from console.worker.periodic_jobs import run_group
from tests.harness.caller import Caller, refusal
from tests.harness.query_counts import queries_of
from tests.harness.rows import end_task, record_model_call, roll_up


def keep(**days):
    apply_config(parse(f"retention: {days}".encode()), actor=SYSTEM)


def prune():
    roll_up()
    Retention.objects.update(due_at=timezone.now())
    retention.prune()


@pytest.fixture
def make_old(make_task):
    def make(days=40, **fields):
        task = end_task(record_model_call(make_task(**fields)))
        Task.objects.filter(pk=task.pk).update(ended_at=timezone.now() - timedelta(days=days))
        return task

    return make


def test_nothing_is_deleted_by_default(make_old):
    with_no_tasks = queries_of(retention.prune)
    task = make_old(days=9000)
    assert len(queries_of(retention.prune)) == len(with_no_tasks)
    assert task.events.exists()


def test_each_part_has_its_own_age(make_old):
    tasks = [make_old(days) for days in (29, 31, 61, 91)]
    keep(payloads_days=30, events_days=60, tasks_days=90)
    prune()
    left = [Task.objects.filter(pk=task.pk).first() for task in tasks]
    assert [task and (bool(task.input), task.events.exists()) for task in left] == [
        (True, True),
        (False, True),
        (False, False),
        None,
    ]


def test_a_backlog_goes_in_batches_even_if_its_tasks_ended_together(make_old, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 2)
    for _ in range(5):
        make_old()
    Task.objects.update(ended_at=timezone.now() - timedelta(days=40))
    keep(events_days=30)
    roll_up()
    left = []
    for _ in range(3):
        retention.prune()
        left.append(Event.objects.values("task").distinct().order_by().count())
    assert left == [3, 1, 0]


@pytest.mark.parametrize("part", ["payloads", "tasks"])
def test_long_threads_go_one_at_a_time_in_short_statements(make_old, monkeypatch, part):
    monkeypatch.setattr(retention, "MAX_BATCH_EVENTS", 1)
    monkeypatch.setattr(deleting, "CHUNK_SIZE", 1)
    for _ in range(3):
        first, second = make_old(), make_old()
        Task.objects.filter(pk=second.pk).update(thread=first.thread, number=2)
    Event.objects.update(data={"text": "private"})
    keep(**{f"{part}_days": 30})
    roll_up()
    left = []
    for _ in range(3):
        retention.prune()
        left.append(Event.objects.filter(data__text="private").values("task").distinct().order_by().count())
    assert left == [4, 2, 0]


def test_checkpoints_under_a_shared_name_go_with_the_last_thread_that_wrote_them(make_old):
    tasks, kept = [make_old(40), make_old(20)], make_old(1)
    names = ["team", tasks[0].thread_id.hex, str(kept.thread_id)]
    with connection.cursor() as cursor:
        for name in names:
            cursor.execute("INSERT INTO checkpoints (thread_id, checkpoint_id) VALUES (%s, '1')", [name])
            for task in tasks:
                record_side_thread(task, name)
        for days, left in ((30, names), (10, names[2:])):
            keep(checkpoints_days=days)
            prune()
            cursor.execute("SELECT thread_id FROM checkpoints")
            assert {name for (name,) in cursor.fetchall()} == set(left)


def test_a_schedule_whose_thread_is_closed_starts_a_new_one(make_old, requester):
    last = make_old()
    Schedule.objects.create(agent=last.agent, user=requester, input="Go", cron="0 9 1 * *", last_task=last)
    keep(checkpoints_days=30)
    prune()
    Schedule.objects.update(same_thread=True, next_at=timezone.now())
    fire_due_schedules()
    assert Schedule.objects.get().last_task.thread != last.thread


def test_only_expired_sessions_are_forgotten(db):
    for key, days in (("expired", -1), ("open", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    run_group("upkeep")
    assert Session.objects.get().pk == "open"


def test_what_is_in_use_is_spared_until_it_no_longer_is(make_old, make_task, make_approval, requester):
    doubted, rerun, scheduled, talking, recent, graded, idle = spared = [make_old() for _ in range(7)]
    cases, version = idle.agent.sets.create(name="a"), idle.agent.versions.create(number=1)
    run = cases.evaluations.create(revision=1, candidate=version, total=2)
    run.attempts.create(number=1, is_candidate=True, checks={}, task=graded)
    make_approval(doubted, kind="in_doubt")
    make_task(status="waiting", origin=make_old(days=1, origin=rerun))
    Schedule.objects.create(agent=idle.agent, user=requester, same_thread=True, last_task=scheduled)
    for earlier, later in ((talking, make_task(status="held")), (recent, make_old(days=1))):
        Task.objects.filter(pk=later.pk).update(thread=earlier.thread, number=2)
    keep(events_days=30)
    prune()
    assert [task for task in spared if not task.events.exists()] == [idle]

    Approval.objects.update(status="rejected")
    Schedule.objects.all().delete()
    cases.evaluations.update(status="finished")
    Task.objects.exclude(ended_at__lt=timezone.now() - timedelta(days=30)).update(
        status="cancelled", ended_at=timezone.now() - timedelta(days=35)
    )
    prune()
    assert not Event.objects.exists()


def test_events_are_counted_before_they_are_deleted(make_old):
    task = make_old()
    keep(events_days=30)
    retention.prune()
    assert task.events.exists()


@pytest.mark.parametrize("part", ["payloads", "events", "checkpoints"])
def test_whatever_needs_a_deleted_part_says_so(make_old, operator, client, part):
    task = make_old(by=operator, steps=1, checkpoint="c")
    Task.objects.update(status="failed")
    keep(**{f"{part}_days": 30})
    prune()
    api, why = Caller(operator), f"retention has deleted this task's {part}"
    client.force_login(operator)

    for route, body in (("replay", None), ("fork", {"seq": 1}), ("retry", None)):
        assert why in refusal(api.post(f"tasks/{task.pk}/{route}/", body), 410)
    for route in ("", "fork/", *(["play/"] if part != "checkpoints" else [])):
        assert why in client.get(f"/admin/tasks/{task.pk}/{route}").text.replace("&#x27;", "'")
    goes_on = api.post("tasks/", {"agent": "clerk", "input": "And?", "thread": str(task.thread_id)})
    if part == "events":
        assert why in refusal(api.get(f"tasks/{task.pk}/events/"), 410)
        assert why in refusal(api.get(f"tasks/{task.pk}/stream/"), 410)
        assert api.results(f"tasks/{goes_on.json()['id']}/events/")
        assert "retention" not in client.get(f"/admin/tasks/{end_task(Task.objects.first()).pk}/").text
    else:
        assert "Start a new thread" in refusal(goes_on, 410)


@pytest.mark.parametrize("days", ["0", "-1", "1.5", "30d", "99999"])
def test_an_odd_age_is_refused(db, days):
    with pytest.raises((BadFile, Invalid), match=r"retention\.events_days"):
        keep(events_days=days)


def test_an_admin_sets_it_in_a_form(admin, client):
    client.force_login(admin)
    form = client.get("/admin/console/retention/")["Location"]
    client.post(form, {"events_days": 90})
    assert Retention.objects.get().days_by_part == {"events": 90}


@pytest.mark.parametrize(
    ("days_by_part", "kept"),
    [
        ({"payloads_days": 30}, False),
        ({"tasks_days": 30}, False),
        ({"cases_days": 30}, False),
        ({"events_days": 30}, True),
        ({"payloads_days": 30, "cases_days": 3650}, True),
    ],
)
def test_a_case_made_from_a_task_ages_with_it_and_a_written_one_does_not(
    make_old, make_task, admin, days_by_part, kept
):
    case = case_from_task(make_old().pk, actor=admin)
    written = case.set.cases.create(name="Written", input={}, digest="other")
    run = case.set.evaluations.create(revision=1, candidate=case.set.agent.versions.create(number=1), total=1)
    tried = make_task(status="succeeded", background=True, title="A copy")
    attempt = run.attempts.create(
        number=1, is_candidate=True, case=case, name="A name", checks={}, task=tried
    )
    keep(**days_by_part)
    prune()
    assert case.set.cases.count() == 2  # The evaluation is running.
    case.set.evaluations.update(status="finished")
    prune()
    attempt.refresh_from_db()
    assert list(case.set.cases.all()) == ([case, written] if kept else [written])
    assert (attempt.name, attempt.task.title) == (("A name", "A copy") if kept else ("(deleted)", ""))
