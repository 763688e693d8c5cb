"""A worker keeps the settings that it has read for as long as their mark stays the same."""

import psycopg
import pytest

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
