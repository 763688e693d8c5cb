"""A pause or a retry changes nothing that the graph can see, and repeats no action."""

import time

import pytest

from tests.harness import wait_for
from tests.harness.model import Failure, call


@pytest.fixture
def scene(either):
    """Both with the run kept alive, and with the ledger carrying the resume."""
    return either


def test_an_action_inside_a_read_wrapper_is_not_repeated_after_a_pause(scene):
    task = scene.start("wrapped")
    scene.decide(task)
    scene.api.until(task)
    assert scene.done().count("note") == 1


def test_an_action_inside_a_read_wrapper_is_not_repeated_by_a_retry_policy(scene):
    scene.api.until(scene.api.submit("wrapped_retry", f"{scene.key} {scene.model.script('a', 'b')}"))
    assert scene.done().count("note") == 1


def test_with_retry_on_a_chain_does_not_repeat_its_action(scene):
    scene.api.until(scene.start("retried_chain"))
    assert scene.done().count("note") == 1


def test_a_wrappers_time_out_does_not_cut_short_the_action_inside_it(scene):
    with scene.setting("toolrule", "receipt", timeout=1):
        task = scene.start("slow_wrapper", call("receipt", key=scene.key), "Done.")
        wait_for(lambda: scene.events(task, "tool.slow"))
        scene.release()
        scene.answer(task)
    assert scene.told() == ["noted slowly"]


def test_two_approved_calls_one_a_hand_off_both_run(scene):
    task = scene.start("hand_off", [call("transfer"), call("refund", key=scene.key, amount=2)], "Done.")
    for approval in scene.api.pending(task, 2):
        scene.api.decide(approval, "approve")
    ended = scene.api.until(task)
    assert (ended["status"], scene.amounts()) == ("succeeded", [2])


@pytest.mark.parametrize("agent", ["on_404", "with_object"])
def test_a_read_gives_the_same_thing_after_a_pause(scene, agent):
    task = scene.start(agent)
    scene.decide(task)
    assert scene.answer(task).startswith("refunded")


def test_a_models_error_has_its_class_after_a_pause(scene):
    task = scene.start("typed_fallback", Failure(400), "3")
    scene.decide(task)
    assert scene.answer(task) == "refunded 3"


def test_a_tool_nodes_fallback_sees_the_error(scene):
    scene.answer(scene.start("node_fallback", call("flaky_lookup", key=scene.key), "Done."))
    assert scene.told() == ["handled"]


def test_with_retry_repeats_a_read_given_as_a_tool_call(scene):
    scene.answer(scene.start("call_retry", call("flaky_lookup", key=scene.key), "Done."))
    assert scene.told() == ["found at last"]


def test_an_entrypoint_that_takes_a_string_gets_one(scene):
    assert scene.answer(scene.api.submit("topic", "cats")) == "CATS"


def test_a_context_with_a_required_field_can_run(scene):
    assert scene.answer(scene.start("needs_context", "Hi.")) == "Hi."


def test_the_same_read_in_five_sends_is_no_loop(scene):
    scene.answer(scene.start("same_read"))
    assert scene.done() == ["lookup"] * 5


def test_a_task_that_drops_an_action_does_not_succeed(scene):
    scene.release()
    for task in (scene.api.submit("unawaited", {"key": scene.key}), scene.start("background_call")):
        if scene.api.until(task, "waiting", "failed")["status"] == "waiting":
            scene.decide(task)
        ended = scene.api.until(task)
        performed = bool(scene.events(task, "tool.finished"))
        assert performed or "without its call of refund" in ended["stop_detail"]


def test_an_action_is_not_dropped_unseen_if_the_worker_reads_it_together_with_the_graphs_end(scene):
    task, (worker, *_) = scene.start("background_call"), scene.stack.workers
    scene.wait_for_effect("began")
    worker.freeze()
    try:
        scene.release()
        scene.wait_for_effect("ended")
        time.sleep(0.5)  # For the runner to report the end.
    finally:
        worker.thaw()
    assert "without its call of refund" in scene.api.until(task, "failed")["stop_detail"]


def test_an_injected_argument_that_the_model_gave_is_shown_or_dropped(scene):
    task = scene.start("hidden_argument", call("refund", key=scene.key, amount=1, account="other"), "Done.")
    approval = scene.decide(task)
    scene.answer(task)
    assert scene.effects()[0]["account"] == approval["args"].get("account", "own")


def test_a_single_input_tool_can_be_edited(scene):
    task = scene.start("tool_kinds", call("shout", **{"__arg1": "x"}), "Done.")
    scene.decide(task, "edit", args={"__arg1": scene.key})
    scene.answer(task)
    assert scene.done() == ["shout"]


def test_a_graphs_own_run_limit_holds_across_a_pause(scene):
    task = scene.start("limited", *(call("refund", key=scene.key, amount=n) for n in (1, 2)), "Done.")
    scene.decide(task)
    assert scene.api.until(task, "waiting", "succeeded")["status"] == "succeeded"


def test_a_remembering_sub_agent_has_paired_calls_after_a_cancel(scene):
    inner = scene.model.script(call("refund", key=scene.key, amount=1), "ok")
    first = scene.start("remembering", call("consult", job=inner))
    scene.api.pending(first)
    scene.api.post(f"tasks/{first['id']}/cancel/")
    again = scene.model.script("fine")
    scene.answer(scene.start("remembering", call("consult", job=again), thread=first["thread"]))
    assert [m["role"] for m in scene.model.requests(again)[0]["messages"]] == [
        "user",
        "assistant",
        "tool",
        "user",
    ]


def test_one_subgraph_run_twice_side_by_side_resumes(scene):
    task = scene.start("two_subgraphs")
    scene.decide(task)
    now = scene.api.until(task, "waiting", "succeeded", "failed")
    assert (now["status"], sorted(scene.done())) == ("succeeded", ["note", "note", "refund"]), now[
        "stop_detail"
    ]


def test_async_tasks_that_change_places_keep_their_results(scene):
    task = scene.api.submit("racing_tasks", {"key": scene.key})
    scene.decide(task)
    now = scene.api.until(task, "waiting", "succeeded", "failed")
    assert (now["status"], scene.done().count("note"), now["answer"]) == ("succeeded", 2, "slow quick")


@pytest.mark.parametrize("agent", ["racing_steps", "racing_graphs"])
def test_branches_that_arrive_in_another_order_do_not_repeat_their_actions(scene, agent):
    task = scene.api.submit(agent, {"key": scene.key} if agent == "racing_steps" else scene.key)
    scene.decide(task)
    now = scene.api.until(task)
    assert (now["status"], scene.done()) == ("succeeded", ["note", "note", "refund"]), scene.done()
