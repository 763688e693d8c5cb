"""Celery executes the runs, so its own tools show and limit them."""

import json
import subprocess
import sys
import threading

import pytest
from celery import Celery

from tests.harness import ROOT, wait_for
from tests.harness.model import call
from tests.harness.patched_worker import patched
from tests.harness.processes import Process
from tests.harness.scene import Scene, class_tools
from tests.harness.servers import Redis
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

CELERY = [sys.executable, "-m", "celery", "-A", "agentops"]


@pytest.fixture(scope="module")
def unstaffed(tmp_path_factory, env_with_graphs):
    with (
        Redis() as redis,
        Stack(
            tmp_path_factory.mktemp("celery"), "production", env_with_graphs("agent"), workers=0, redis=redis
        ) as stack,
    ):
        yield class_tools(stack)


@pytest.fixture
def scene(unstaffed, model):
    unstaffed.redis.start()
    yield Scene(unstaffed, model)
    while unstaffed.workers:
        unstaffed.workers.pop().kill()


def celery_worker(stack, *options):
    log = stack.folder / f"celery-{len(list(stack.folder.glob('celery-*')))}.log"
    stack.workers.append(
        Process([*CELERY, "worker", *options], log, ready=stack._works, env=stack.env, cwd=ROOT)
    )
    return stack.workers[-1].start()


def celery(stack, *arguments):
    return subprocess.run(
        [*CELERY, *arguments], env=stack.env, cwd=ROOT, capture_output=True, text=True, timeout=90
    )


def active(stack):
    done = celery(stack, "inspect", "active", "--json", "--timeout", "3")
    return [run for runs in json.loads(done.stdout or "{}").values() for run in runs]


def slow_task(scene):
    return scene.start("agent", call("slow_note", key=scene.key), "Done.")


@pytest.mark.parametrize("command", ["celery", "agentops"])
def test_inspect_active_shows_each_run_for_as_long_as_it_lasts_and_concurrency_limits_them(scene, command):
    stack = scene.stack
    (celery_worker if command == "celery" else Stack.add_worker)(stack, "--concurrency", "2")
    tasks = [slow_task(scene) for _ in range(3)]
    scene.wait_for_effect("slow_note", 2)
    runs = wait_for(lambda: active(stack))
    assert sorted(run["args"][0] for run in runs) == sorted(task["id"] for task in tasks[:2])
    assert {(run["name"], run["kwargs"]["agent"]) for run in runs} == {("console.run", "agent")}
    assert scene.api.task(tasks[2])["status"] == "queued"
    scene.release()
    assert [scene.answer(task) for task in tasks] == ["Done."] * 3
    assert active(stack) == []


def test_a_monitor_hears_of_each_run_and_a_doubled_message_does_nothing(scene):
    celery_worker(scene.stack, "--task-events")
    app, heard = Celery(broker=scene.stack.env["REDIS_URL"], set_as_current=False), []
    with app.connection() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": heard.append})
        listening = threading.Thread(target=receiver.capture, daemon=True)
        listening.start()
        wait_for(lambda: heard, what="a heartbeat")
        task = scene.start(
            "agent", call("slow_note", key=scene.key), call("refund", key=scene.key, amount=1), "Done."
        )
        scene.wait_for_effect("slow_note")
        app.send_task("console.run", [task["id"]], {"agent": "agent", "fence": 1}, queue="agentops")

        def results():
            return [event["result"].strip("'\"") for event in heard if event["type"] == "task-succeeded"]

        wait_for(results)
        scene.release()
        scene.decide(task)
        wait_for(lambda: len(results()) == 3)
        receiver.should_stop = True
        listening.join()
    assert results() == ["not held by this worker", "waiting", "succeeded"]
    assert [task["id"] in event["args"] for event in heard if event["type"] == "task-received"] == [True] * 3
    assert scene.done() == ["slow_note", "refund"]


@pytest.mark.parametrize("command", ["celery", "agentops"])
def test_a_worker_runs_tasks_though_redis_is_down_from_its_start_and_drains_on_sigterm(scene, command):
    scene.stack.redis.stop()
    worker = (celery_worker if command == "celery" else Stack.add_worker)(scene.stack)
    task = scene.start("agent", call("slow_note", key=scene.key), call("note", key=scene.key), "Done.")
    scene.wait_for_effect("slow_note")
    worker.terminate()
    mine = f"SELECT 1 FROM console_worker WHERE name LIKE '%%:{worker.pid}:%%' AND"
    wait_for(lambda: scene.stack.query(f"{mine} draining"))
    scene.release()
    assert worker.wait() == 0
    assert (scene.api.task(task)["status"], scene.done()) == ("queued", ["slow_note"])
    assert scene.stack.query(f"{mine} stopped")
    scene.api.post(f"tasks/{task['id']}/cancel/")


def test_a_run_outlives_a_restart_of_redis_while_events_are_on(scene):
    celery_worker(scene.stack, "--task-events")
    task = slow_task(scene)
    scene.wait_for_effect("slow_note")
    scene.stack.redis.stop()
    assert scene.answer(scene.start("agent", "Meanwhile.")) == "Meanwhile."
    scene.stack.redis.start()
    assert [run["args"] for run in wait_for(lambda: active(scene.stack))] == [[task["id"]]]
    scene.release()
    assert scene.answer(task) == "Done."


@pytest.mark.parametrize("command", ["celery", "agentops"])
def test_a_shutdown_by_remote_control_drains(scene, command):
    worker = (celery_worker if command == "celery" else Stack.add_worker)(scene.stack)
    task = slow_task(scene)
    scene.wait_for_effect("slow_note")
    wait_for(lambda: active(scene.stack))
    celery(scene.stack, "control", "shutdown")
    wait_for(
        lambda: scene.stack.query(
            f"SELECT 1 FROM console_worker WHERE name LIKE '%%:{worker.pid}:%%' AND draining"
        )
    )
    scene.release()
    assert worker.wait() == 0
    assert len(scene.events(task, "tool.finished")) == 1
    scene.api.post(f"tasks/{task['id']}/cancel/")


def test_a_run_that_celery_fails_to_start_is_taken_over(scene):
    scene.stack.add_worker(AGENTOPS_LEASE_SECONDS=2, **patched("failing_celery_task"))
    task = scene.start("agent", "Done.")
    assert (scene.answer(task), len(scene.events(task, "lease.lost"))) == ("Done.", 1)


def test_its_queues_are_the_workers_queues(scene):
    worker = celery_worker(scene.stack, "--queues", "reports,agentops.mail")
    listed = scene.stack.query("SELECT queues FROM console_worker WHERE name LIKE %s", [f"%:{worker.pid}:%"])
    assert listed == [(["mail", "reports"],)]


def test_another_pool_is_refused(scene):
    done = celery(scene.stack, "worker", "--pool", "solo")
    assert (done.returncode, "must be `threads`" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )
