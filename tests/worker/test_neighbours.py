"""One task blocks, freezes or crashes its runner, beside others."""

import json
import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

import httpx
import pytest

from tests.harness import PASSWORD, wait_for
from tests.harness.model import Reply, call
from tests.harness.processes import is_gone, wait_until_gone
from tests.harness.scene import Scene, class_tools
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).with_name("unruly")
TOKEN = "shop-token-0123456789"


def started(folder, mode, model, **env):
    usual = {"AGENTOPS_GRAPHS": PROJECT, "AGENTOPS_LEASE_SECONDS": 3, "SHOP_TOKEN": TOKEN}
    with Stack(folder, mode, model.env | usual | env) as stack:
        stack.query("UPDATE console_toolrule SET risk = 'read' WHERE name = 'bad_read'")
        stack.query(
            "UPDATE console_toolrule SET risk = 'write' WHERE name IN ('bad_action', 'blocking_action')"
        )
        commands = {"tools": {f"run {name}": {"risk": "read"} for name in ("echo", "seq", "sleep")}}
        stack.apply({"agents": {"bad_node": commands, "noisy": commands}}, load=False)
        yield class_tools(stack)


@pytest.fixture(scope="module")
def embedded_stack(tmp_path_factory, model_server):
    yield from started(tmp_path_factory.mktemp("unruly"), "embedded", model_server)


@pytest.fixture(scope="module")
def production_stack(tmp_path_factory, model_server):
    env = {"AGENTOPS_LOG_FORMAT": "json", "AGENTOPS_RUNNER_MEMORY_MB": 400}
    yield from started(tmp_path_factory.mktemp("unruly"), "production", model_server, **env)


@pytest.fixture
def scene(request, model):
    """In embedded mode, where the pages share the worker's process, unless a test asks for production."""
    stack = request.getfixturevalue(f"{getattr(request, 'param', 'embedded')}_stack").start()
    # While one that the last test blocked is coming back, new tasks would be spread over two runners.
    wait_for(lambda: readiness(stack)["stuck_runners"] == 0)
    yield Scene(stack, model)
    stack.api().reset_levels()
    for (task,) in stack.query("SELECT id FROM console_task WHERE status IN ('queued', 'running')"):
        stack.api().post(f"tasks/{UUID(str(task))}/cancel/")


in_production = pytest.mark.parametrize("scene", ["production"], indirect=True)


class Neighbours:
    """Three tasks: one in a model call, one in a read and one in an action."""

    def __init__(self, scene):
        self.thinking, self.reading, self.acting = (Scene(scene.stack, scene.model) for _ in range(3))
        self._hold = threading.Event()
        first = {
            self.thinking: Reply("Done.", hold=self._hold),
            self.reading: call("slow_lookup", key=self.reading.key),
            self.acting: call("slow_note", key=self.acting.key),
        }
        self.tasks = {
            each: each.start("agent", call("note", key=each.key), reply, "Done.")
            for each, reply in first.items()
        }
        wait_for(lambda: len(self.thinking.requests()) == 2)
        self.reading.wait_for_effect("slow_lookup")
        self.acting.wait_for_effect("slow_note")
        self.runner = self.acting.effects()[0]["pid"]

    def finish(self, *, in_doubt):
        self._hold.set()
        self.reading.release()
        self.acting.release()
        if in_doubt:
            assert self.acting.decide(self.tasks[self.acting], "respond")["kind"] == "in_doubt"
            assert is_gone(self.runner)
        for scene, task in self.tasks.items():
            assert (scene.answer(task), len(scene.effects("note"))) == ("Done.", 1)
        assert self.acting.done() == ["note", "slow_note"]


def readiness(stack):
    return httpx.get(f"{stack.url}/readyz", trust_env=False).json()


def workers_page(stack):
    with httpx.Client(base_url=stack.url, trust_env=False) as visitor:
        form = {"csrfmiddlewaretoken": visitor.get("/admin/login/").cookies["csrftoken"]}
        visitor.post("/admin/login/", data=form | {"username": "viewer", "password": PASSWORD})
        return visitor.get("/admin/workers/").raise_for_status().text


def assert_lost(scene, task, cause):
    ended = scene.api.until(task, "failed")
    assert ended["stop_reason"] == "worker_lost"
    assert "crashed 3 times in a row" in ended["stop_detail"]
    assert cause in ended["stop_detail"]


def wait_for_runners_end(effect):
    """Of the runner that wrote this effect, with the programs that it names."""
    wait_until_gone([effect["pid"], *effect.get("pids", ())])


def test_twenty_tasks_finish_while_one_blocks_the_event_loop(scene):
    others, hold = [Scene(scene.stack, scene.model) for _ in range(20)], threading.Event()

    def start(other):
        return other.start("agent", call("note", key=other.key), Reply("Done.", hold=hold))

    tasks = [start(other) for other in others[:10]]
    wait_for(lambda: all(len(other.requests()) == 2 for other in others[:10]))
    blocker = scene.api.submit("blocking_node", f"wait_for_release {scene.key}")
    scene.wait_for_effect("trouble")
    tasks += [start(other) for other in others[10:]]
    hold.set()
    for other, task in zip(others, tasks, strict=True):
        assert (other.answer(task), other.done()) == ("Done.", ["note"])
    report = readiness(scene.stack)
    assert (report["problems"], report["stuck_runners"]) == (["runner"], 1)
    assert f"blocked by task {blocker['id'][:8]}" in workers_page(scene.stack)

    scene.release()
    assert (scene.answer(blocker), scene.done()) == ("survived", ["trouble"])
    assert ["is stuck" in event["detail"] for event in scene.events(blocker, "limit.applied")] == [True]
    wait_for(lambda: readiness(scene.stack)["status"] == "ok")


def test_tasks_that_all_block_the_event_loop_all_finish(scene):
    keys = [f"{scene.key}-{number}" for number in range(5)]
    for task in [scene.api.submit("always_blocks", key) for key in keys]:
        scene.api.until(task, "succeeded")
    assert sorted(each["key"] for each in scene.effects()) == [
        f"{key}-{when}" for key in keys for when in ("after", "before")
    ]


def test_a_regex_that_holds_the_gil_stops_neither_the_pages_nor_the_neighbours(scene):
    with scene.setting("toolrule", "slow_note", timeout=15):  # Until then, the runner is not killed.
        neighbours = Neighbours(scene)
    culprit = scene.api.submit("bad_node", f"backtrack {scene.key}")
    wait_for(lambda: readiness(scene.stack)["stuck_runners"])
    assert f"blocked by task {culprit['id'][:8]}" in workers_page(scene.stack)
    scene.api.set_level("L1", "always_blocks")
    scene.api.until(scene.start("always_blocks"), "manual")
    assert not is_gone(neighbours.runner)

    neighbours.finish(in_doubt=True)
    assert_lost(scene, culprit, "was killed after it had not answered")
    assert len(scene.effects("trouble")) == 3


def test_l1_takes_a_task_away_from_a_runner_that_holds_the_gil(scene):
    task = scene.api.submit("bad_node", f"backtrack {scene.key}")
    scene.wait_for_effect("trouble")
    scene.api.set_level("L1")
    scene.api.until(task, "held")
    wait_for_runners_end(*scene.effects("trouble"))
    scene.api.post(f"tasks/{task['id']}/cancel/").raise_for_status()


@pytest.mark.parametrize("tool", ["bad_action", "blocking_action"])
def test_an_action_that_outlives_its_time_out_is_killed_with_its_programs(scene, tool):
    with scene.setting("toolrule", tool, timeout=1):
        task = scene.start("agent", call(tool, how="wait_for_programs", key=scene.key), "Done.")
        scene.wait_for_effect("programs")
        wait_for_runners_end(*scene.effects("programs"))
    approval = scene.decide(task, "respond")
    assert (approval["kind"], scene.answer(task)) == ("in_doubt", "Done.")
    assert (len(scene.api.all("approvals/", task=task["id"])), scene.done()) == (1, ["trouble", "programs"])


@in_production
def test_a_frozen_runner_is_replaced_and_killed(scene):
    with scene.setting("toolrule", "slow_note", timeout=8):
        neighbours = Neighbours(scene)
    scene.stack.workers[0].children()[neighbours.runner].suspend()
    wait_for(lambda: readiness(scene.stack)["stuck_runners"])
    assert scene.answer(scene.start("agent", call("note", key=scene.key), "Done.")) == "Done."
    neighbours.finish(in_doubt=True)
    wait_for(lambda: readiness(scene.stack)["status"] == "ok")


def test_a_node_that_crashes_ends_after_three_crashes_though_it_reads_each_time(scene):
    neighbours = Neighbours(scene)
    culprit = scene.api.submit("bad_node", f"crash {scene.key}")
    scene.wait_for_effect("trouble")
    neighbours.finish(in_doubt=True)
    assert_lost(scene, culprit, "exited with code 7")
    assert scene.done() == ["lookup", "trouble"] * 3
    assert [event["detail"] for event in scene.events(culprit, "limit.applied")] == [
        "Its runner exited with code 7. When the task goes on, it gets a runner of its own.",
        "Its runner was ended by a signal (Segmentation fault). When the task goes on, it gets a runner of its own.",
    ]
    others = {each["pid"] for each in scene.stack.effects() if each["key"] != scene.key}
    assert [each["pid"] in others for each in scene.effects("trouble")] == [True, False, False]


@in_production
def test_a_read_that_crashes_is_found_though_a_neighbour_is_suspected_first(scene):
    culprit = scene.start("agent", call("bad_read", how="crash_when_released", key=scene.key), "Done.")
    scene.wait_for_effect("trouble")
    neighbours = Neighbours(scene)
    scene.release()
    wait_for(lambda: is_gone(neighbours.runner))
    neighbours.finish(in_doubt=True)
    assert_lost(scene, culprit, "")
    assert (
        scene.events(culprit, "limit.applied")[0]["detail"]
        == "Its runner exited with code 7. When the task goes on, it gets another."
    )
    assert len(scene.effects("trouble")) in (4, 5)  # The second guess may be wrong too.


def test_an_action_that_crashes_is_in_doubt_each_time_and_ends_its_task_the_third(scene):
    neighbours = Neighbours(scene)
    culprit = scene.start("agent", call("bad_action", how="crash", key=scene.key), "Done.")
    scene.wait_for_effect("trouble")
    neighbours.finish(in_doubt=True)
    for tries, cause in enumerate(["exited with code 7", "Segmentation fault"], 1):
        scene.api.pending(culprit)
        assert len(scene.effects("trouble")) == tries
        approval = scene.decide(culprit)
        assert (approval["kind"], cause in approval["reason"]) == ("in_doubt", True)
    assert_lost(scene, culprit, "exited with code 7")
    assert len(scene.effects("trouble")) == 3


@pytest.mark.parametrize("how", ["wait_for_release", "backtrack"])
def test_a_cancel_ends_a_task_that_holds_its_runner(scene, how):
    task = scene.api.submit("blocking_node", f"{how} {scene.key}")
    scene.wait_for_effect("trouble")
    scene.api.post(f"tasks/{task['id']}/cancel/").raise_for_status()
    scene.wait_for_no_lease("cancelled")
    wait_for_runners_end(*scene.effects())
    assert scene.api.task(task)["status"] == "cancelled"


@pytest.mark.parametrize("how", ["wait_for_release", "backtrack"])
def test_the_running_time_budget_ends_a_task_that_holds_its_runner(scene, how):
    with scene.setting("agent", "blocking_node", budget_seconds=2):
        task = scene.api.submit("blocking_node", f"{how} {scene.key}")
        assert scene.api.until(task, "failed")["stop_reason"] == "budget_exceeded"
    wait_for_runners_end(*scene.effects())


@in_production
def test_a_runner_over_its_memory_cap_is_killed(scene):
    neighbours = Neighbours(scene)
    culprit = scene.api.submit("bad_node", f"eat_memory {scene.key}")
    wait_for(lambda: is_gone(neighbours.runner))
    neighbours.finish(in_doubt=True)
    assert_lost(scene, culprit, "was killed for using more than 400 MB of memory")


@pytest.mark.parametrize("scene", ["embedded", "production"], indirect=True)
def test_output_reaches_the_log_with_the_tasks_id_and_without_secrets(scene):
    task, worker = scene.start("noisy"), scene.stack.workers[0]
    wait_for(lambda: worker.log().count(scene.key) == 4, what="four lines in the log")
    scene.release()
    scene.answer(task)
    lines = [line for line in worker.log().splitlines() if scene.key in line]
    loggers = {"printed": "unruly", "complained": "unruly", "logged": "shop", "echoed": "unruly"}
    said = {f"{logger} {word} {scene.key} [secret]" for word, logger in loggers.items()}
    if scene.stack.mode == "production":
        entries = [*map(json.loads, lines)]
        assert {f"{entry['logger']} {entry['message']}" for entry in entries} == said
        assert {entry["task_id"] for entry in entries} == {task["id"]}
        assert [entry["exception"] for entry in entries if "exception" in entry] == ["LookupError: [secret]"]
    else:
        assert {line.split(maxsplit=3)[3] for line in lines} == {
            f"{text} [task {task['id']}]" for text in said
        }
    assert TOKEN not in worker.log()


@in_production
def test_a_stuck_runner_and_its_programs_die_with_a_killed_worker(scene):
    task = scene.api.submit("bad_node", f"backtrack_beside_programs {scene.key}")
    scene.wait_for_effect("programs")
    scene.stack.workers[0].kill()
    scene.api.post(f"tasks/{task['id']}/cancel/").raise_for_status()
    wait_for_runners_end(*scene.effects("programs"))


def test_a_crashed_runners_programs_are_gone_before_its_action_is_asked_about(scene):
    task = scene.start("agent", call("bad_action", how="crash_beside_programs", key=scene.key), "Done.")
    (approval,) = scene.api.pending(task)
    pids = [pid for effect in scene.effects("programs") for pid in effect["pids"]]
    gone = [*map(is_gone, pids)]
    wait_until_gone(pids)
    assert (approval["kind"], gone) == ("in_doubt", [True] * 3)


def test_a_forked_child_that_prints_disturbs_no_task(scene):
    neighbours = Neighbours(scene)
    assert scene.answer(scene.api.submit("bad_node", f"fork_and_print {scene.key}")) == "survived"
    neighbours.finish(in_doubt=False)
    wait_for(lambda: scene.stack.workers[0].log().count(f"forked {scene.key}") == 20)


def test_a_flood_of_output_is_cut_and_disturbs_no_task(scene):
    neighbours = Neighbours(scene)
    task = scene.api.submit("bad_node", f"flood {scene.key}")
    assert scene.answer(task) == "survived"
    neighbours.finish(in_doubt=False)
    assert [scene.events(each, "lease.lost") for each in (task, *neighbours.tasks.values())] == [[]] * 4
    wait_for(lambda: "lines came too fast, and are left out" in scene.stack.workers[0].log())
    os.kill(neighbours.runner, signal.SIGKILL)  # The next test's lines would be left out too.


@pytest.mark.parametrize("agent", ["agent", "bad_node"])
def test_a_cancelled_read_or_node_that_runs_on_is_killed(scene, agent):
    read = call("bad_read", how="wait_for_programs", key=scene.key)
    prompt = scene.model.script(read) if agent == "agent" else f"wait_for_programs {scene.key}"
    task = scene.api.submit(agent, prompt)
    scene.wait_for_effect("programs")
    scene.api.post(f"tasks/{task['id']}/cancel/").raise_for_status()
    wait_for_runners_end(*scene.effects("programs"))


@contextmanager
def imports_failing(stack):
    """Yields a count of the imports that have failed since."""
    outage, before = Path(f"{stack.env['EFFECTS_FILE']}.outage"), len(stack.effects())
    outage.touch()
    try:
        yield lambda: sum(effect["name"] == "import" for effect in stack.effects()[before:])
    finally:
        outage.unlink()


def test_a_replacement_that_cannot_load_leaves_a_blocked_runner_in_service(scene):
    blocker = scene.api.submit("blocking_node", f"wait_for_release {scene.key}")
    scene.wait_for_effect("trouble")
    with imports_failing(scene.stack):
        wait_for(lambda: "A new runner is not used" in scene.stack.workers[0].log())
        scene.release()
        assert scene.answer(blocker) == "survived"
        assert scene.answer(scene.start("agent", call("note", key=scene.key), "Done.")) == "Done."
    assert len({effect["pid"] for effect in scene.effects()}) == 1


def test_after_a_crash_an_import_that_fails_for_a_while_only_delays_the_tasks(scene):
    reader = Scene(scene.stack, scene.model)
    beside = reader.start("agent", call("slow_lookup", key=reader.key), "Done.", "Done.")
    reader.wait_for_effect("slow_lookup")
    suspect = scene.api.submit("bad_node", f"crash_once {scene.key}")
    scene.wait_for_effect("trouble")
    with imports_failing(scene.stack) as failures:
        scene.release()
        wait_for(failures)
        wait_for(lambda: "graph" in readiness(scene.stack)["problems"])
    reader.release()
    scene.api.until(beside, "succeeded")
    assert scene.answer(suspect) == "survived"


def test_a_suspect_whose_own_runner_cannot_load_waits_and_says_why(scene):
    task = scene.start("agent", call("bad_action", how="crash_once", key=scene.key), "Done.")
    scene.release()
    scene.api.pending(task)
    scene.answer(scene.start("agent", "The shared runner is back."))
    with imports_failing(scene.stack):
        scene.decide(task)
        wait_for(lambda: "this module needs is down" in scene.events(task, "limit.applied")[-1]["detail"])
    assert scene.answer(task) == "Done."
