"""An action that started and has no result is for a person to settle."""

import pytest

from tests.harness.model import call


@pytest.mark.parametrize("tool", ["slow_note", "slow_async_note"])
def test_an_action_that_times_out_is_in_doubt(scene, tool):
    with scene.setting("toolrule", tool, timeout=0.2):
        task = scene.start("agent", call(tool, key=scene.key), "Done.")
        approval = scene.decide(task, "respond")
    scene.release()
    scene.answer(task)
    assert (approval["kind"], "within 0.2 s" in approval["reason"]) == ("in_doubt", True)
    assert scene.done() == [tool]


def test_an_action_that_loses_its_connection_is_in_doubt(scene):
    task = scene.start("retry_middleware", call("broken_note", key=scene.key, error="reset"), "Done.")
    assert scene.decide(task, "reject")["kind"] == "in_doubt"
    scene.answer(task)
    assert scene.done() == ["broken_note"]


def test_an_idempotent_action_that_keeps_timing_out_is_repeated_and_then_asks(scene):
    with scene.setting("toolrule", "keyed_note", timeout=0.2):
        task = scene.start("agent", call("keyed_note", key=scene.key), "Done.")
        (approval,) = scene.api.pending(task)
    scene.release()
    assert (approval["kind"], scene.done()) == ("in_doubt", ["keyed_note"] * 3)


def test_a_read_that_times_out_is_an_error_for_the_model(scene):
    with scene.setting("toolrule", "slow_lookup", timeout=0.2):
        scene.answer(scene.start("agent", call("slow_lookup", key=scene.key), "Done."))
    scene.release()
    assert "no result within 0.2 s" in scene.told()[0]


def test_a_doubt_outlives_its_cancelled_task_but_cannot_run_again(scene):
    task = scene.start("agent", call("broken_note", key=scene.key, error="reset"))
    (approval,) = scene.api.pending(task)
    scene.api.post(f"tasks/{task['id']}/cancel/")
    assert scene.api.decide(approval, "approve").status_code == 400
    assert scene.api.decide(approval, "respond").status_code == 200
    assert scene.api.task(task)["status"] == "cancelled"


def test_a_node_classed_as_an_action_asks_and_runs_once(either):
    task = either.start("acting_node")
    (approval,) = either.api.pending(task)
    assert (approval["kind"], approval["tool"], either.done()) == ("action", "mail", [])
    either.decide(task)
    assert either.answer(task) == "after mailed"
    assert either.done() == ["mail"]


def test_a_response_for_a_node_must_be_an_update_that_its_state_takes(scene):
    task = scene.start("acting_node")
    (approval,) = scene.api.pending(task)
    for value, problem in [
        ({"mesages": ["sent"]}, "The state has no “mesages”. It has: messages."),
        ({"messages": ["Use [secret]"]}, "may not hold a secret"),
    ]:
        refused = scene.api.decide(approval, "respond", value=value)
        assert (refused.status_code, problem in str(refused.json())) == (400, True), refused.text
    scene.decide(task, "respond", value={"messages": [["ai", "by hand"]]})
    assert (scene.answer(task), scene.done()) == ("after by hand", [])


def test_a_node_in_doubt_that_is_then_unclassed_does_not_run_again(scene):
    scene.key = f"slow-{scene.key}"
    task = scene.start("acting_node")
    with scene.setting("toolrule", "mail", timeout=0.2):
        scene.decide(task)
        assert scene.api.pending(task)[0]["kind"] == "in_doubt"
    scene.release()
    with scene.setting("toolrule", "mail", risk=""):
        scene.decide(task, "respond")
        scene.answer(task)
    assert scene.done() == ["mail"]


def test_a_rejected_node_never_runs_and_ends_its_task(scene):
    task = scene.start("acting_node")
    scene.decide(task, "reject")
    assert (scene.api.until(task, "cancelled")["stop_reason"], scene.done()) == ("rejected", [])
