import signal

import pytest

from tests.harness import wait_for
from tests.harness.model import call

pytestmark = pytest.mark.slow


def test_sigterm_finishes_the_call_in_flight_and_hands_the_task_on(cluster):
    task = cluster.start("agent", call("slow_note", key=cluster.key), call("note", key=cluster.key), "Done.")
    cluster.wait_for_effect("slow_note")
    leaving = next(each for each in cluster.stack.workers if each.pid == cluster.effects()[0]["worker"])
    leaving.terminate()
    wait_for(lambda: cluster.stack.query("SELECT 1 FROM console_worker WHERE draining AND NOT stopped"))
    cluster.release()
    assert leaving.wait() == 0
    assert cluster.answer(task) == "Done."
    assert cluster.done() == ["slow_note", "note"]
    assert cluster.effects("note")[0]["worker"] != leaving.pid
    assert cluster.events(task, "lease.lost") == cluster.events(task, "tool.in_doubt") == []


def test_ctrl_c_drains_the_embedded_process_and_the_task_goes_on_at_the_next_start(single):
    task = single.start("agent", call("slow_note", key=single.key), "Done.")
    single.wait_for_effect("slow_note")
    single.stack.web.signal(signal.SIGINT)
    wait_for(lambda: single.stack.query("SELECT 1 FROM console_worker WHERE draining"))
    single.release()
    assert single.stack.web.wait() == 0
    assert single.stack.query("SELECT status, lease_until FROM console_task") == [("queued", None)]
    single.stack.start()
    assert single.answer(task) == "Done."
    assert (single.done(), single.told()) == (["slow_note"], ["noted slowly"])
