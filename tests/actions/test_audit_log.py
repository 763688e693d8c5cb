import sqlite3

import psycopg
import pytest


@pytest.mark.parametrize(
    "change", ["UPDATE console_auditentry SET actor = 'x'", "DELETE FROM console_auditentry"]
)
def test_the_database_refuses_to_change_the_audit_log(stack, change):
    first = "SELECT * FROM console_auditentry ORDER BY id LIMIT 4"
    before = stack.query(first)

    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError), match="append-only"):
        stack.query(change)

    assert stack.query(first) == before
