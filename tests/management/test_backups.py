import gzip
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone

from console import vault
from console.actions.agents.levels import resume_held_tasks, set_level
from console.actions.agents.mcp_servers import save_server
from console.actions.approvals.decisions import expire_approvals
from console.actions.operations.restoring import hold_restored_work, reseal_secrets
from console.actions.tasks.leases import reclaim_expired
from console.config.schema.mcp import ServerConfig
from console.management import backups
from console.models import Channel, Event, McpServer, Provider, Schedule, Task
from console.queries.access import SYSTEM
from console.schedules.actions import fire_due_schedules
from tests.harness import wait_for
from tests.harness.leases import claim_next
from tests.harness.model import call
from tests.harness.rows import record_model_call
from tests.harness.servers import Postgres, pgvector_folder
from tests.harness.stack import SECRET_KEY, Stack

SUMMARY = (
    "['paid: for ana@example.com', Bill(amount=Decimal('1.50')), {1: b'\\x00', (2, 3): Decimal('0.1')}, inf, "
    "['read', 'check', 'file'], {'from': '水电'}, '11']"
)


def manage(stack, *args):
    done = stack.manage(*args)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


@pytest.fixture(scope="module")
def saved(equipped, model_server, tmp_path_factory):
    """The backup of a running console in which a task waits for approval."""
    api, file = equipped.api(), tmp_path_factory.mktemp("backups") / "embedded 1?.backup"
    api.pending(task := api.submit("ledger", {"prompt": model_server.script("Read.")}))
    key = (equipped.home / "secret_key").read_text()
    secret = vault._cipher(key).encrypt(b"a secret").decode()
    equipped.query(
        "INSERT INTO console_webhookhost (origin, secret) VALUES ('https://a.example', %s)", [secret]
    )
    manage(equipped, "backup", file)
    assert file.stat().st_mode & 0o777 == 0o600
    return SimpleNamespace(
        file=file, task=task, events=api.events(task), key_file=equipped.home / "secret_key"
    )


def emptied(stack, role="agentops"):
    if stack.mode == "production":
        stack.database = stack.postgres.create_database()
        stack.postgres.execute(f"ALTER DATABASE {stack.database} OWNER TO {role}")
        stack.env["DATABASE_URL"] = stack.postgres.url(stack.database).replace("//agentops@", f"//{role}@")
        for process in stack.processes:
            process._options["env"]["DATABASE_URL"] = stack.env["DATABASE_URL"]
    else:
        shutil.rmtree(stack.home)
    return stack


def restored(folder, mode, env, tokens, *args):
    stack = emptied(Stack(folder, mode, env=env))
    stack.tokens = tokens
    manage(stack, "restore", *args)
    return stack


def finish(stack, saved):
    api = stack.api()
    level, (approval,) = api.get("level/").json(), api.pending(saved.task)
    assert (level["level"], "Restored from a backup" in level["reason"]) == ("L1", True)
    assert approval["restored_from"] is not None
    assert [each for each in api.events(saved.task) if each["kind"] != "run.let_go"] == saved.events
    api.set_level("L3")
    api.decide(approval, "approve")
    assert api.until(saved.task, "succeeded")["output"]["summary"] == SUMMARY
    api.until(api.replay(saved.task), "succeeded")
    assert stack.effects() == [{"name": "pay", "amount": "1.50"}]


@pytest.mark.slow
def test_an_embedded_backup_is_restored(saved, equipped, ledger_env, tmp_path):
    with restored(
        tmp_path, "embedded", ledger_env, equipped.tokens, saved.file, "--key-file", saved.key_file
    ) as stack:
        finish(stack, saved)


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_it_moves_to_postgresql_where_it_is_backed_up_and_restored(saved, equipped, ledger_env, tmp_path):
    """The task waits through both, so that one start of the processes tests the two."""
    common = ("production", ledger_env, equipped.tokens)
    moved = restored(tmp_path / "moved", *common, saved.file, "--key-file", saved.key_file)
    ((secret,),) = moved.query("SELECT secret FROM console_webhookhost")
    assert vault._cipher(SECRET_KEY).decrypt(secret) == b"a secret"
    manage(moved, "backup", archive := tmp_path / "postgresql.backup")

    with restored(tmp_path / "again", *common, archive) as stack:
        finish(stack, saved)
        with pytest.raises(psycopg.IntegrityError, match="append-only"):
            stack.query("DELETE FROM console_auditentry")


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_memory_gets_its_extension_or_a_role_that_may_not_create_it_is_told(tmp_path, model):
    old = Stack(tmp_path / "old", env=model.env)
    old.apply({"agents": {"butler": {"prompt": "Butler.", "memory": {"top": 1}}}})
    manage(old, "backup", file := tmp_path / "embedded.backup")
    with Postgres(pgvector_folder()) as postgres:
        own_tools = {"PATH": f"{pgvector_folder()}:{os.environ['PATH']}"}
        moved = emptied(Stack(tmp_path / "moved", "production", model.env | own_tools, postgres=postgres))
        manage(moved, "restore", file, "--key-file", old.home / "secret_key")
        assert moved.query("SELECT '[1]'::vector <=> '[1]'") == [(0,)]
        manage(moved, "backup", archive := tmp_path / "postgresql.backup")

        postgres.execute("CREATE ROLE ordinary LOGIN")
        done = emptied(moved, "ordinary").manage("restore", archive)
        assert (done.returncode, "Memory needs pgvector" in done.stderr) == (0, True), done.stderr
        assert moved.query("SELECT 1 FROM console_agent WHERE name = 'butler'")


@pytest.mark.slow
def test_an_older_archive_is_refused_by_a_migrated_database_and_fits_a_new_one(tmp_path, model):
    stack = Stack(tmp_path, "production", model.env)
    manage(stack, "migrate", "console", "0003")
    manage(stack, "backup", archive := tmp_path / "old.backup")
    manage(emptied(stack), "migrate")
    assert "do not migrate it first" in stack.manage("restore", archive).stderr
    manage(emptied(stack), "restore", archive)


def test_every_page_of_a_task_that_may_go_on_warns_once(make_task, make_approval, operator, client):
    manual, failed, done = (make_task(status=status) for status in ("manual", "failed", "succeeded"))
    approval = make_approval(expires_at=timezone.now() + timedelta(days=1))
    record_model_call(make_task())
    Event.objects.update(at=datetime(2020, 1, 2, tzinfo=UTC))
    first, again = hold_restored_work()[0], hold_restored_work()[0]
    assert first == again
    assert "2020-01-02" in first

    client.force_login(operator)
    tasks = [f"tasks/{pk}/" for pk in (manual.pk, failed.pk, approval.task_id, done.pk)]
    pages = [client.get(f"/admin/{path}").text for path in ("approvals/", "manual/", *tasks, "")]
    assert [page.count("may be done already") for page in pages] == [1, 1, 1, 1, 1, 0, 2]
    assert "The task is paused" in pages[0]
    assert f'value="{approval.pk}:0">' in client.get(reverse("admin:review")).text  # And not ticked.


def test_a_restored_task_asks_for_what_would_run_unasked(either):
    task = either.start(
        "agent", call("refund", key=either.key, amount=5), call("note", key=either.key), "Done."
    )
    either.api.pending(task)
    either.stack.query("UPDATE console_task SET restored_from = created_at WHERE status = 'waiting'")
    either.decide(task)
    wait_for(either.done)
    (approval,) = either.api.pending(task)
    assert (approval["tool"], "was restored" in approval["reason"], either.done()) == (
        "note",
        True,
        ["refund"],
    )


def test_schedules_that_fell_due_since_the_backup_do_not_run(agent, requester):
    fields = {"name": "payroll", "input": "Pay", "cron": "0 9 * * *", "next_at": timezone.now()}
    Schedule.objects.create(agent=agent, user=requester, **fields)
    assert hold_restored_work()[1]["Schedules skipped"] == "payroll"
    set_level("L3", "Checked", actor=SYSTEM)
    fire_due_schedules()
    assert not Task.objects.exists()


def test_work_that_was_under_way_waits_for_a_person_even_at_l3(make_task):
    queued, running = (
        make_task(),
        make_task(status="running", lease_until=timezone.now() + timedelta(hours=1)),
    )
    running.calls.create(
        key="k", kind="tool", risk="write", repeatable=False, status="started", started_at=timezone.now()
    )
    hold_restored_work()
    set_level("L3", "Checked", actor=SYSTEM)
    reclaim_expired()
    assert claim_next("worker") is None
    assert "Restored from a backup" in Task.objects.get(pk=queued.pk).stop_detail
    assert running.approvals.get().kind == "in_doubt"


def test_an_approval_that_expires_after_a_restore_lets_nothing_go_on_unseen(make_approval):
    approval = make_approval(expires_at=timezone.now())
    hold_restored_work()
    expire_approvals()
    set_level("L3", "Checked", actor=SYSTEM)
    resume_held_tasks()
    assert Task.objects.get(pk=approval.task_id).status == "held"


def test_secrets_are_carried_to_a_new_key_or_named(db, settings):
    old = settings.SECRET_KEY
    Provider.objects.create(name="a", api_key=vault.encrypt("one"))
    Channel.objects.create(name="b", url=vault.env_reference("NAME"))
    save_server("c", ServerConfig(url="https://c.example/mcp"), actor=SYSTEM)
    settings.SECRET_KEY = "another"
    assert sorted(reseal_secrets("wrong")) == ["MCP server “c”", "provider “a”"]
    assert reseal_secrets(old) == reseal_secrets("") == []
    assert "c.example" in vault.reveal(McpServer.objects.get().connection)


def test_nothing_is_overwritten_and_a_wrong_file_is_named(admin, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "file")) as later:
        later.execute("CREATE TABLE django_migrations AS SELECT 'console' AS app, '9999_later' AS name")
    whole = file.read_bytes()
    for content, cause in (
        (b"", "not a file"),
        (gzip.compress(whole), "unpack"),
        (b"PGDMP", "production"),
        (whole, "has users"),
    ):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(CommandError, match=cause):
            call_command("restore", tmp_path / "file")
    for args, cause in (
        (("backup", file), "exists"),
        (("backup", tmp_path / "a/b"), "cannot be written"),
        (("restore", tmp_path / "a"), "cannot be read"),
    ):
        with pytest.raises(CommandError, match=cause):
            call_command(*args)

    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    for name, cause in (("file", "later version"), ("cut", "damaged")):
        with pytest.raises(CommandError, match=cause):
            backups.copy_sqlite(tmp_path / name, None)
