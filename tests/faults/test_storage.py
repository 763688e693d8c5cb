"""Celery, Redis, PgBouncer and the databases, each at the point where it is known to surprise."""

import json
import pickle
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
import redis

from console.runner.storage.serializer import Serializer
from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.harness.patched_worker import patched
from tests.harness.scene import Scene, class_tools
from tests.harness.servers import PgBouncer
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

UNSWEPT = {"AGENTOPS_GRAPHS": Path(__file__).with_name("graphs") / "langgraph.json", **patched("unswept")}


@pytest.fixture(scope="module")
def bouncer():
    server = PgBouncer()
    yield server
    server.close()


@pytest.fixture(scope="module")
def pooled_stack(tmp_path_factory, stack_env, bouncer):
    env = stack_env | UNSWEPT | {"DATABASE_URL": bouncer.url}
    stack = Stack(tmp_path_factory.mktemp("pooled"), "production", env)
    bouncer.in_front_of(stack.postgres, stack.database).start()
    with stack:
        yield class_tools(stack)


@pytest.fixture(scope="module")
def alone_stack(tmp_path_factory, stack_env):
    with Stack(tmp_path_factory.mktemp("alone"), env=stack_env | UNSWEPT) as stack:
        yield class_tools(stack)


@pytest.fixture
def pooled(pooled_stack, model):
    """Production mode behind PgBouncer, with no sweep."""
    return Scene(pooled_stack, model)


@pytest.fixture(params=["alone_stack", "pooled_stack"])
def unswept(request, model):
    return Scene(request.getfixturevalue(request.param), model)


@pytest.fixture
def broker(pooled_stack):
    with redis.Redis.from_url(pooled_stack.env["REDIS_URL"]) as client:
        yield client


def test_celery_wakes_the_worker_after_a_submission_and_after_a_decision(unswept):
    # A worker also looks for work when it starts and when a run ends, which could explain one step by luck.
    for amount in (1, 2, 3):
        task = unswept.start("agent", call("refund", key=unswept.key, amount=amount), "Done.")
        unswept.decide(task)
        unswept.answer(task)
    assert unswept.amounts() == [1, 2, 3]


def test_input_and_errors_that_no_database_takes_are_replaced_visibly(unswept):
    body = json.dumps({"agent": "odd_node_error", "input": "x\x00y\ud800z"})
    task = unswept.api.post("tasks/", content=body, headers={"Content-Type": "application/json"}).json()
    assert unswept.api.until(task, "failed")["stop_detail"] == "ValueError: x\ufffdy\ufffdz a\ufffdb\ufffdc"

    assert unswept.answer(unswept.start("odd_tool_error", call("note", key="k"), "Sorry.")) == "Sorry."
    assert unswept.told() == ["Error: ValueError: a\ufffdb\ufffdc"]


def test_tasks_share_three_connections_of_pgbouncer_and_outlive_its_restart(pooled, bouncer):
    scenes = [Scene(pooled.stack, pooled.model) for _ in range(6)]
    tasks = [
        each.start("agent", call("slow_note", key=each.key), call("refund", key=each.key, amount=1), "Done.")
        for each in scenes
    ]
    for scene in scenes:
        scene.wait_for_effect("slow_note")
    pooled.api.set_level("L2")
    pooled.api.set_level("L3")
    bouncer.process.kill()
    for scene in scenes:
        scene.release()
    bouncer.start()
    wait_for(lambda: pooled.api.get("level/").status_code == 200)
    for scene, task in zip(scenes, tasks, strict=True):
        scene.decide(task)
    for scene, task in zip(scenes, tasks, strict=True):
        assert (scene.answer(task), scene.done()) == ("Done.", ["slow_note", "refund"])
    # A lock that outlived its transaction would now belong to whoever got that connection next.
    locks = "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database()"
    wait_for(lambda: not pooled.stack.query(f"{locks} AND locktype = 'advisory'"))


def test_a_long_task_leaves_redis_nothing_to_redeliver_and_a_repeated_message_runs_nothing(pooled, broker):
    with broker.monitor() as monitor:
        task = pooled.start("agent", call("slow_note", key=pooled.key), "Done.")
        sent = next(
            each["command"] for each in monitor.listen() if each["command"].startswith("LPUSH agentops")
        )
    pooled.wait_for_effect("slow_note")
    # The visibility timeout applies to the messages in `unacked`.
    wait_for(lambda: not broker.exists("agentops", "unacked"))
    assert task["id"] in sent
    broker.lpush("agentops", sent.removeprefix("LPUSH agentops "))
    wait_for(lambda: not broker.exists("agentops", "unacked"))
    pooled.release()
    pooled.answer(task)
    assert (pooled.done(), len(pooled.events(task, "task.running"))) == (["slow_note"], 1)


def test_redis_is_sent_neither_a_key_from_configurable_nor_a_tasks_input(pooled, broker):
    with broker.monitor() as monitor:
        task = pooled.start("keyed", "Done.")
        pooled.answer(task)
        broker.echo(pooled.key)
        traffic = b""
        while pooled.key.encode() not in traffic:
            traffic += monitor.connection.read_response(disable_decoding=True)
    assert task["id"].encode() in traffic
    assert b"sk-configurable" not in traffic
    assert pooled.prompt.encode() not in traffic


def test_a_deadline_ends_a_task_that_celerys_time_limits_would_not(unswept):
    with unswept.setting("agent", "agent", budget_seconds=1):
        task = unswept.api.until(unswept.start("agent", Reply("Never.", hold=threading.Event())), "failed")
    assert (task["stop_reason"], "running time" in task["stop_detail"]) == ("budget_exceeded", True)


@dataclass
class Parcel:
    weight: int


def test_a_checkpoint_rebuilds_only_declared_types_and_never_unpickles():
    stored = Serializer().dumps_typed(Parcel(2))
    assert Serializer([(__name__, "Parcel")]).loads_typed(stored) == Parcel(2)
    assert not isinstance(Serializer().loads_typed(stored), Parcel)
    with pytest.raises(NotImplementedError):
        Serializer().loads_typed(("pickle", pickle.dumps(Parcel(2))))
