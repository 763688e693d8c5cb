import pytest

from tests.harness.model import call
from tests.harness.scene import node_start, paid_claim


def trail(scene, task):
    return scene.api.until(task, "succeeded")["output"]["trail"]


def test_a_fork_is_in_shadow_and_changes_nothing(either):
    task = paid_claim(either)
    events = either.api.events(task)
    fork = either.api.fork(task, node_start(either, task, "pay"))
    assert trail(either, fork) == ["noted", "prepared", "refunded 10"]
    assert [each["node"] for each in either.events(fork, "node.started")] == ["pay"]
    assert (fork["mode"], either.done()) == ("shadow", ["note", "refund"])
    assert (either.api.task(task), either.api.events(task)) == (task, events)


def test_an_edited_state_is_used_and_routed_by(either):
    task = paid_claim(either)
    smaller = either.api.fork(task, node_start(either, task, "pay"), state={"amount": 3})
    assert "trial run" in trail(either, smaller)[-1]
    assert either.events(smaller, "tool.started")[0]["args"]["amount"] == 3
    larger = either.api.fork(task, node_start(either, task, "prepare"), state={"amount": 500})
    assert trail(either, larger) == ["noted", "declined"]
    for fork in (smaller, larger):
        assert trail(either, either.api.replay(fork)) == trail(either, fork)
    assert either.amounts() == [10]


def test_a_live_fork_asks_before_every_action_and_says_what_was_done(scene):
    task = paid_claim(scene)
    fork = scene.api.fork(task, 1, mode="live", state={"amount": 3})
    write = scene.decide(fork)
    assert write["tool"] == "note"
    assert "already performed this very action" in write["reason"]
    refund = scene.decide(fork)
    assert "this very action" not in refund["reason"]
    assert "amount=10" in refund["reason"]
    assert trail(scene, fork)[-1] == "refunded 3"
    assert scene.amounts() == [10, 3]


def test_an_edit_is_merged_once_though_the_first_step_pauses(either):
    task = paid_claim(either)
    fork = either.api.fork(task, node_start(either, task, "pay"), mode="live", state={"trail": ["edited"]})
    either.decide(fork)
    assert trail(either, fork) == ["noted", "prepared", "edited", "refunded 10"]


@pytest.mark.parametrize("style", ["agent", "subgraph", "functional"])
def test_a_fork_asks_the_model_anew(scene, style):
    note = call("note", key=scene.key)
    task = scene.start(style, note, "First.", note, "Second.")
    scene.answer(task)
    scene.answer(scene.api.fork(task, 1))
    assert (len(scene.requests()), scene.done()) == (4, ["note"])


def test_a_fork_that_makes_no_sense_is_refused(scene):
    task = paid_claim(scene)
    shadow = scene.api.until(scene.api.fork(task, 1))
    for origin, body, cause in [
        (task, {"seq": 0}, "numbered from 1"),
        (task, {"seq": 9999}, "numbered from 1"),
        (task, {"seq": 1, "state": {"amonut": 1}}, "no “amonut”"),
        (task, {"seq": 1, "state": [1]}, "an object"),
        (task, {"seq": 1, "mode": "replay"}, "mode"),
        (shadow, {"seq": 1, "mode": "live"}, "only in shadow"),
    ]:
        response = scene.api.post(f"tasks/{origin['id']}/fork/", json=body)
        assert (response.status_code, cause in response.text) == (400, True), response.text
