"""The web process and the worker are each 90 s from the database's time, in opposite directions."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.harness import wait_for
from tests.harness.model import Failure, call
from tests.harness.scene import Scene, class_tools
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

# The times that one process writes and another compares.
COMPARED = {
    "console_task": ["created_at", "not_before", "started_at", "ended_at"],
    "console_thread": ["created_at"],
    "console_approval": ["created_at", "decided_at"],
    "console_call": ["started_at", "finished_at"],
    "console_event": ["at"],
    "console_levelchange": ["at"],
    "console_auditentry": ["at"],
    "console_delivery": ["created_at"],
    "console_worker": ["started_at", "heartbeat_at"],
}


@pytest.fixture(scope="module", params=[-90, 90], ids=["worker behind", "worker ahead"])
def shifted(request, tmp_path_factory, env_with_graphs):
    env = env_with_graphs("agent") | {
        "PYTHONPATH": Path(__file__).with_name("shifted_clock"),
        "CLOCK_SHIFT": -request.param,
    }
    env["HOOK_SECRET"] = f"whsec_{'A' * 32}"
    with Stack(tmp_path_factory.mktemp("shifted"), "production", env, workers=0) as stack:
        stack.add_worker(CLOCK_SHIFT=request.param)
        yield class_tools(stack)


@pytest.fixture
def scene(shifted, model):
    return Scene(shifted, model)


def database_time(scene):
    return scene.stack.query("SELECT now()")[0][0]


def test_a_task_goes_through_an_approval_and_its_times_are_the_databases(scene, receiver):
    scene.stack.apply({"webhook_hosts": {receiver.url: {"secret": "env:HOOK_SECRET"}}}, load=False)
    with scene.setting("agent", "agent", approval_expiry=60):
        task = scene.start("agent", call("refund", key=scene.key, amount=1), "Done.", webhook=receiver.url)
        scene.decide(task)
    assert scene.answer(task) == "Done."
    scene.api.set_level("L3", "agent")
    undelivered = "SELECT 1 FROM console_delivery WHERE status = 'pending'"
    wait_for(lambda: not scene.stack.query(undelivered), what="the webhooks")

    for rows, columns in COMPARED.items():
        for column in columns:
            newest = f"SELECT max({column}) - now() FROM {rows}"
            assert timedelta(seconds=-60) < scene.stack.query(newest)[0][0] < timedelta(seconds=1), newest


def test_an_approval_expires_when_it_should(scene):
    with scene.setting("agent", "agent", approval_expiry=1):
        task = scene.start("agent", call("refund", key=scene.key, amount=1), "Done.")
        wait_for(lambda: scene.events(task, "approval.expired"), what="the approval to expire")
    assert scene.done() == []


def test_a_back_off_is_neither_cut_short_nor_stretched(scene):
    before = database_time(scene)
    task = scene.start("agent", Failure(429, headers={"Retry-After": "60"}), "Done.")
    until = wait_for(lambda: scene.api.task(task)["not_before"], what="the task to be put off")
    assert (
        before
        <= datetime.fromisoformat(until) - timedelta(seconds=60)
        <= database_time(scene) + timedelta(seconds=20)
    )
    assert scene.answer(Scene(scene.stack, scene.model).start("agent", "Later.")) == "Later."
    assert len(scene.requests()) == 1


def test_a_schedule_fires_when_it_is_due(scene):
    fields = {"agent": "agent", "user": "operator", "cron": "0 0 1 1 *", "input": scene.model.script("Done.")}
    scene.stack.apply({"schedules": {"yearly": fields}}, load=False)
    scene.stack.query("UPDATE console_schedule SET next_at = now()")
    task = wait_for(lambda: scene.api.all("schedules/")[0]["last_task"], what="the schedule to fire")
    assert scene.answer(task) == "Done."


def test_readyz_gives_the_true_wait(scene):
    scene.stack.workers[0].terminate()
    scene.stack.workers[0].wait()
    task = scene.start("agent", "Done.")
    scene.stack.query(
        "UPDATE console_task SET not_before = now() - interval '200 s' WHERE id = %s", [task["id"]]
    )
    assert 199 < scene.api.get(f"{scene.stack.url}/readyz").json()["oldest_queued_seconds"] < 260
    scene.stack.start()
    assert scene.api.get(f"{scene.stack.url}/readyz").json()["problems"] == []
