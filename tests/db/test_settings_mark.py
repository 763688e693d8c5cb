"""A worker keeps the settings that it has read for as long as their mark stays the same."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.harness import wait_for
from tests.harness.scene import class_tools


def mark(connection):
    return connection.execute("SELECT console_settings_mark()").fetchone()


@pytest.fixture
def connections(production):
    url = class_tools(production).postgres.url(production.database)
    with psycopg.connect(url) as writer, psycopg.connect(url, autocommit=True) as reader:
        yield writer, reader


def test_it_changes_when_a_changed_setting_is_committed_and_no_sooner(connections):
    writer, reader = connections
    before = mark(reader)
    writer.execute("UPDATE console_toolrule SET cache_seconds = 77 WHERE name = 'lookup'")
    assert mark(reader) == before
    writer.rollback()
    assert mark(reader) == before
    writer.execute("INSERT INTO console_redactionrule (kind, text) VALUES ('field', 'shoe size')")
    writer.commit()
    after = mark(reader)
    writer.execute("DELETE FROM console_redactionrule WHERE text = 'shoe size'")
    writer.commit()
    assert len({before, after, mark(reader)}) == 3


def test_a_providers_pacing_and_a_save_without_a_change_leave_it_alone(connections):
    writer, reader = connections
    before = mark(reader)
    assert writer.execute("UPDATE console_provider SET requests_until = requests_until - 1").rowcount
    assert writer.execute("UPDATE console_agent SET level = level").rowcount
    writer.commit()
    assert mark(reader) == before


@pytest.mark.parametrize(("before", "after", "status"), [("L3", "L1", "manual"), ("L1", "L3", "queued")])
def test_a_submission_that_has_waited_for_its_user_gets_the_level_of_now(
    production, connections, before, after, status
):
    writer, reader = connections
    api, admin = production.api(), production.api("admin")
    waits = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    admin.set_level(before)
    with ThreadPoolExecutor(4) as pool:
        # Each thread keeps the level.
        tasks = [*pool.map(lambda _: api.submit("agent", "Hello."), range(20))]
        writer.execute("SELECT 1 FROM auth_user WHERE username = 'operator' FOR NO KEY UPDATE")
        late = pool.submit(api.submit, "agent", "Hello.")
        wait_for(lambda: reader.execute(waits).fetchall(), what="the submission to wait")
        admin.set_level(after)
        writer.rollback()
    admin.set_level("L3")
    for task in [*tasks, late.result()]:
        api.post(f"tasks/{task['id']}/cancel/")
    assert api.events(late.result())[0]["kind"] == f"task.{status}"
