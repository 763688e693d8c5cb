import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Reply, call

pytestmark = pytest.mark.slow


def test_a_long_history_is_stored_once_and_comes_back_whole_after_a_pause_and_in_a_fork(either):
    key, reads = either.key, 12
    lookups = [call("lookup", key=either.key, page=page) for page in range(reads)]
    task = either.start("agent", *lookups, call("refund", key=key, amount=1), "Done.")
    either.decide(task)
    either.answer(task)
    assert len(either.told()) == reads + 1

    table, column = (
        ("checkpoint_blobs", "blob") if either.stack.mode == "production" else ("checkpoints", "checkpoint")
    )
    rows = either.stack.query(f"SELECT {column} FROM {table} WHERE thread_id = %s", [task["thread"]])
    assert sum(either.prompt.encode() in bytes(data or b"") for (data,) in rows) < reads

    last_step = [event["seq"] for event in either.api.events(task) if event["kind"] == "node.started"][-1]
    assert f"found {key}" in either.api.get(f"tasks/{task['id']}/state/", params={"seq": last_step}).text
    original = either.requests()[-1]["messages"]
    either.answer(either.api.fork(task, last_step))
    assert either.requests()[-1]["messages"] == original


def test_a_busy_worker_streams_only_the_tasks_that_someone_follows(either):
    hold = threading.Event()
    others = [either.start("agent", Reply("Done.", hold=hold)) for _ in range(9)]
    wait_for(lambda: either.requests())

    def streamed():
        either.answer(either.start("agent", "Done."))
        return bool(either.requests()[0].get("stream"))

    def until_streamed(request):
        again = call("lookup", key=either.key, page=len(request["messages"]))
        return "Seen." if request.get("stream") else Reply(calls=[again], delay=0.3)

    assert not streamed()
    task = either.start("agent", until_streamed)
    with either.api.stream("GET", f"tasks/{task['id']}/stream/"):
        assert either.answer(task) == "Seen."
    hold.set()
    for other in others:
        either.answer(other)
    assert streamed()
