"""A task's answer and status say what happened, and hold nothing that was meant for the model alone."""

import json
import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Failure, Reply, call


def test_a_task_that_fails_after_a_tool_does_not_answer_with_the_tools_output(scene):
    task = scene.start("agent", call("lookup", key=scene.key), Failure(400))
    assert scene.api.until(task, "failed")["answer"] is None


def test_a_task_that_a_limit_stops_does_not_answer_with_a_tools_output(scene):
    with scene.setting("agent", "agent", budget_steps=2):
        ended = scene.api.until(scene.start("agent", call("lookup", key=scene.key)), "failed")
    assert (ended["stop_reason"], ended["answer"], scene.done()) == ("step_limit", None, ["lookup"])


def test_a_task_that_is_cancelled_after_a_tool_does_not_answer_with_its_output(scene):
    task = scene.start("agent", call("lookup", key=scene.key), Reply("Never.", hold=threading.Event()))
    wait_for(lambda: len(scene.requests()) == 2)
    scene.api.post(f"tasks/{task['id']}/cancel/")
    scene.wait_for_no_lease("cancelled")
    assert (scene.api.until(task, "cancelled")["answer"], scene.done()) == (None, ["lookup"])


def test_a_rejected_tool_that_returns_directly_tells_the_requester_nothing_internal(scene):
    task = scene.start("direct", call("pay_out", key=scene.key, amount=5))
    scene.decide(task, "reject", message="Suspected fraud.")
    ended = scene.api.until(task, "cancelled")
    assert (ended["stop_reason"], ended["answer"], scene.done()) == ("rejected", None, [])
    assert ended["stop_detail"] == "The call of pay_out was refused, and was not carried out."
    assert not any(words in json.dumps(ended) for words in ("fraud", "do not try it again"))


def test_an_edited_tool_that_returns_directly_answers_without_the_note_to_the_model(scene):
    task = scene.start("direct", call("pay_out", key=scene.key, amount=50))
    scene.decide(task, "edit", args={"key": scene.key, "amount": 5})
    assert scene.answer(task) == "Paid 5."


def test_a_tools_error_is_no_answer(scene):
    task = scene.start("direct", call("pay_out", key=scene.key, amount=500))
    scene.decide(task)
    ended = scene.api.until(task, "failed")
    assert (ended["answer"], ended["stop_detail"]) == (None, "The task ended on an error of pay_out.")


@pytest.mark.parametrize("reason", ["length", "content_filter"])
@pytest.mark.parametrize(
    ("graph", "answer"), [("agent", "Half of"), ("quotes_the_model", "It said: Half of")]
)
def test_a_reply_that_was_cut_short_is_no_success(scene, graph, answer, reason):
    ended = scene.api.until(scene.start(graph, Reply("Half of", finish_reason=reason)), "failed")
    assert (ended["stop_reason"], ended["answer"]) == (reason, answer)


def test_a_reply_that_was_cut_short_on_the_way_does_not_fail_a_whole_answer(scene):
    first = Reply(calls=[call("lookup", key=scene.key)], finish_reason="length")
    ended = scene.api.until(scene.start("agent", first, "Whole."), "succeeded")
    assert (ended["stop_reason"], ended["answer"]) == (None, "Whole.")


def test_a_label_that_was_cut_does_not_fail_an_answer_that_has_the_same_letters(scene):
    task = scene.start("guarded", "I know the answer.", Reply("no", finish_reason="length"))
    assert scene.answer(task) == "I know the answer."


def test_a_graph_that_adds_no_message_says_that_its_last_reply_was_cut(scene):
    task = scene.start("adds_no_message", Reply("Half of", finish_reason="length"))
    assert scene.api.until(task, "succeeded")["stop_reason"] == "length"


def test_a_graph_without_messages_succeeds_and_says_that_its_last_reply_was_cut(scene):
    task = scene.api.submit("labels", {"text": scene.model.script(Reply("y", finish_reason="length"))})
    assert scene.api.until(task, "succeeded")["stop_reason"] == "length"


@pytest.mark.parametrize("tool", ["declined", "declined_in_a_command"])
def test_a_result_with_an_error_status_is_shown_as_failed(scene, tool):
    task = scene.start("direct", call(tool, key=scene.key), call("refund", key=scene.key, amount=1), "Over.")
    scene.decide(task)
    (approval,) = scene.api.pending(task)
    (earlier,) = scene.api.get(f"approvals/{approval['id']}/").json()["so_far"]["calls"]
    assert (earlier["name"], earlier["status"]) == (tool, "failed")
    scene.decide(task)
    assert (scene.answer(task), scene.told()[0]) == ("Over.", "The shop refused.")
    assert [event.get("error") for event in scene.events(task, "tool.finished")] == [True, None]
    replay = scene.api.until(scene.api.replay(task), "succeeded")
    assert [event.get("error") for event in scene.events(replay, "tool.finished")] == [True, None]
