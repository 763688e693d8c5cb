import re
import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Reply, call

pytestmark = pytest.mark.slow

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def test_submitting_and_deciding_work_while_redis_is_down(cluster):
    cluster.stack.redis.stop()
    task = cluster.start("agent", call("refund", key=cluster.key, amount=1), "Done.")
    cluster.decide(task)
    assert cluster.answer(task) == "Done."
    assert cluster.done() == ["refund"]


def test_the_same_workers_consume_after_redis_has_lost_its_data_twice(cluster):
    stack = cluster.stack
    pids = [worker.pid for worker in stack.workers]
    database = int(re.findall(r"\d+", stack.env["REDIS_URL"])[-1])
    for _ in range(2):
        stack.redis.restart()
        with stack.redis.client(database) as redis:
            wait_for(
                lambda: sum(each["cmd"] == "brpop" for each in redis.client_list()) == 2, what="consumers"
            )
            cluster.answer(cluster.start("agent", "Done."))
            wait_for(lambda: redis.llen("agentops") == 0)
            assert redis.info("commandstats")["cmdstat_lpush"]["calls"] > 0
    assert [worker.pid for worker in stack.workers if worker.running] == pids


def test_connections_cut_during_a_model_call_and_during_an_action_lose_nothing(cluster):
    hold = threading.Event()
    task = cluster.start("agent", Reply(calls=[call("slow_note", key=cluster.key)], hold=hold), "Done.")
    wait_for(cluster.requests)
    assert cluster.stack.query(f"SELECT pg_terminate_backend(pid) {OTHERS}")
    hold.set()
    cluster.wait_for_effect("slow_note")
    assert cluster.stack.query(f"SELECT pg_terminate_backend(pid) {OTHERS}")
    cluster.release()
    wait_for(lambda: cluster.api.get("level/").status_code == 200)
    assert cluster.answer(task) == "Done."
    assert (cluster.done(), len(cluster.requests())) == (["slow_note"], 2)


def test_without_the_database_no_action_starts(cluster):
    task = cluster.start("sleeper")
    cluster.wait_for_effect("sleeper")
    cluster.stack.postgres.stop()
    cluster.release()
    gave_up = f"Task {task['id']} is left to the sweep"
    wait_for(lambda: any(gave_up in worker.log() for worker in cluster.stack.workers))
    assert cluster.effects("note") == []
    cluster.stack.postgres.start()
    wait_for(lambda: cluster.api.get("level/").status_code == 200)
    assert cluster.answer(task) == "noted"
    assert len(cluster.effects("note")) == 1
