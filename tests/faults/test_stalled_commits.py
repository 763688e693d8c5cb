"""The thread that commits every run's writes stops, while the rest of the worker is well."""

from pathlib import Path

import httpx
import pytest

from tests.harness import wait_for
from tests.harness.black_hole import BlackHole
from tests.harness.model import call
from tests.harness.patched_worker import patched
from tests.harness.scene import Scene, class_tools
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def web_alone(tmp_path_factory, fragile_env):
    env = fragile_env | {"AGENTOPS_GRAPHS": Path(__file__).with_name("graphs")}
    with Stack(tmp_path_factory.mktemp("stalled"), "production", env, workers=0) as running:
        yield running


@pytest.fixture
def stack(web_alone):
    yield web_alone
    while web_alone.workers:
        web_alone.workers.pop().kill()
    web_alone.query("DELETE FROM console_worker")


def start(scene, *tools):
    """The model calls these tools in turn. A request that is sent again gets the same reply."""
    replies = [*(call(name, key=scene.key) for name in tools), "Done."]
    return scene.start(
        "agent", lambda body: replies[sum(each["role"] == "tool" for each in body["messages"])]
    )


def test_tasks_go_on_when_the_commit_threads_connection_is_black_holed(stack, model):
    with BlackHole(stack.postgres.port) as hole:
        worker = stack.add_worker(DATABASE_URL=hole.in_front_of(stack.env["DATABASE_URL"]))
        scenes = [Scene(class_tools(stack), model) for _ in range(3)]
        tasks = [start(scene, "slow_lookup", "note") for scene in scenes]
        for scene in scenes:
            scene.wait_for_effect("slow_lookup")
        hole.swallow_next(f"found {scenes[0].key}".encode())  # Only the commit thread sends a result.
        for scene in scenes:
            scene.release()
        for scene, task in zip(scenes, tasks, strict=True):
            assert (scene.answer(task), len(scene.effects("note"))) == ("Done.", 1)
        assert (hole.swallowed, hole.abandoned, worker.running) == (1, 1, True)


def test_a_worker_whose_commits_hang_loses_its_tasks_and_is_not_counted(stack, model):
    def readiness():
        return httpx.get(f"{stack.url}/readyz", trust_env=False).json()

    hung = stack.add_worker(**patched("hanging_commits"))
    scene = Scene(class_tools(stack), model)
    assert readiness()["workers"] == 1
    task = start(scene, "note")
    wait_for(lambda: "worker" in readiness()["problems"], what="/readyz to miss the worker")
    assert (hung.running, scene.done()) == (True, [])

    other = stack.add_worker()
    assert scene.answer(task) == "Done."
    assert [each["worker"] for each in scene.effects()] == [other.pid]
    assert [f":{hung.pid}:" in lost["worker"] for lost in scene.events(task, "lease.lost")] == [True]
    assert (readiness()["status"], readiness()["workers"]) == ("ok", 1)
