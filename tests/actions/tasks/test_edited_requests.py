"""A fork is shown everywhere with the request that it runs on."""

import pytest

from tests.harness.model import call


def first_step(scene, task):
    return next(event["seq"] for event in scene.api.events(task) if event["kind"] == "node.started")


def before(scene, task):
    state = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": first_step(scene, task)})
    return state.json()["before"]


@pytest.fixture
def original(scene):
    def reply(request):
        return (
            "Over." if request["messages"][-1]["role"] == "tool" else call("refund", key=scene.key, amount=1)
        )

    task = scene.start("agent", reply)
    scene.decide(task)
    scene.answer(task)
    return task


def test_a_live_fork_shows_its_edited_request_and_says_that_it_is_one(scene, original):
    (message,) = before(scene, original)["messages"]
    words = f"Edited {scene.key} {scene.prompt}"
    state = {"messages": [message | {"content": words}]}
    fork = scene.api.fork(original, first_step(scene, original), state=state, mode="live")
    (approval,) = scene.api.pending(fork)
    assert (approval["request"], approval["fork_of"]) == (words, original["id"])
    assert scene.api.task(fork)["input"] == {"messages": [{"role": "user", "content": words}]}
    assert [task["id"] for task in scene.api.all("tasks/", q=f"Edited {scene.key}")] == [fork["id"]]
    assert [message["content"] for message in before(scene, fork)["messages"]] == [words]
    scene.api.post(f"tasks/{fork['id']}/cancel/")


def test_a_fork_of_a_fork_keeps_the_first_edit_and_can_change_it(scene, original):
    def fork(task, *messages):
        made = scene.api.fork(task, first_step(scene, task), state={"messages": list(messages)})
        scene.answer(made)
        asked = [one["content"] for one in scene.requests()[-1]["messages"] if one["role"] == "user"]
        assert [message["content"] for message in before(scene, made)["messages"]] == asked
        return made, asked[1:]

    one, _ = fork(original, "One.")
    two, said = fork(one, ["user", "Two."])
    assert said == ["One.", "Two."]
    three, said = fork(two, before(scene, two)["messages"][1] | {"content": "Uno."})
    assert said == ["Uno.", "Two."]
    assert scene.api.task(three)["input"]["messages"][0]["content"] == "Two."
    assert scene.events(scene.api.until(scene.api.replay(three), "succeeded"), "replay.differs") == []


def test_edits_of_other_keys_add_up_too(scene):
    task = scene.api.submit("claim", {"key": scene.key, "amount": 500})
    scene.api.until(task, "succeeded")
    for state in ({"amount": 600, "trail": ["one"]}, {"trail": ["two"]}):
        task = scene.api.until(scene.api.fork(task, first_step(scene, task), state=state), "succeeded")
    assert (task["input"]["amount"], task["output"]["trail"][:2]) == (600, ["one", "two"])
    assert before(scene, task)["trail"] == ["one", "two"]


def test_a_new_message_is_the_request_whatever_reducer_the_messages_have(scene):
    task = scene.api.until(scene.start("keeps_deltas", lambda request: "Hello."), "succeeded")
    state = {"messages": [{"role": "user", "content": "Another."}]}
    assert scene.api.fork(task, first_step(scene, task), state=state)["input"] == state
