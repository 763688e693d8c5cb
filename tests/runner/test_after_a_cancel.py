"""A request that was cancelled does not steer its thread's next turn."""

import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Reply, call


def cancelled_at_the_model(scene, graph, *before, **body):
    hold = threading.Event()
    task = scene.start(graph, *before, Reply("Too late.", hold=hold), **body)
    wait_for(lambda: len(scene.requests()) > len(before), what="the model's request")
    assert scene.api.post(f"tasks/{task['id']}/cancel/").json()["status"] == "cancelled"
    scene.wait_for_no_lease("cancelled")
    hold.set()
    return task


def said(scene):
    return [message["content"] for message in scene.requests()[-1]["messages"]]


@pytest.mark.parametrize("graph", ["agent", "keeps_deltas"])
def test_a_request_that_came_to_no_action_is_left_out_of_every_later_turn(either, graph):
    thread = cancelled_at_the_model(either, graph)["thread"]
    either.answer(either.start(graph, "One.", thread=thread))
    expected = [either.prompt, "One."]
    for answer in ("Two.", "Three."):
        cancelled_at_the_model(either, graph, thread=thread)
        cancelled_at_the_model(either, graph, thread=thread)
        task = either.start(graph, answer, thread=thread)
        assert either.answer(task) == answer
        assert said(either) == [*expected, either.prompt]
        expected += [either.prompt, answer]
    replay = either.api.until(either.api.replay(task), "succeeded")
    assert either.events(replay, "replay.differs") == []


def test_a_request_that_has_acted_stays_in_the_thread_and_is_closed_as_cancelled(scene):
    first = cancelled_at_the_model(scene, "agent", call("note", key=scene.key))
    scene.answer(scene.start("agent", "Hello.", thread=first["thread"]))
    roles = [message["role"] for message in scene.requests()[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    assert "The request was cancelled" in said(scene)[3]


def test_the_thread_goes_on_from_its_own_messages_and_not_from_a_sub_agents(either):
    job = either.model.script(call("refund", key=either.key, amount=1))
    first = either.start("supervisor", call("delegate", job=job))
    asked = either.prompt
    either.api.pending(first)
    either.api.post(f"tasks/{first['id']}/cancel/")
    cancelled_at_the_model(either, "supervisor", thread=first["thread"])
    either.answer(either.start("supervisor", "Hello.", thread=first["thread"]))
    prompt = either.requests()[-1]["messages"]
    assert (prompt[0]["content"], prompt[1]["tool_calls"][0]["function"]["name"]) == (asked, "delegate")
