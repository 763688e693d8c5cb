"""Setting limits on the shared stack, and seeing them applied."""

from contextlib import ExitStack

import pytest


@pytest.fixture
def add_row(embedded):
    """Adds a row to the shared stack for the length of a test, and returns its id."""

    def add(table, **values):
        marks = ", ".join(["%s"] * len(values))
        insert = f"INSERT INTO console_{table} ({', '.join(values)}) VALUES ({marks}) RETURNING id"
        ((row,),) = embedded.query(insert, list(values.values()))
        cleanup.callback(embedded.query, f"DELETE FROM console_{table} WHERE id = %s", [row])
        return row

    with ExitStack() as cleanup:
        yield add


def id_of(scene, table, name):
    return scene.stack.query(f"SELECT id FROM console_{table} WHERE name = %s", [name])[0][0]


def stopped(scene, task, reason):
    """The task, which must fail for this reason."""
    __tracebackhide__ = True
    task = scene.api.until(task, "failed")
    assert task["stop_reason"] == reason, task["stop_detail"]
    return task


def applied_limits(scene, task):
    return [event["limit"] for event in scene.events(task, "limit.applied")]
