"""A replay runs today's code on a task's ledger: it spends nothing, performs nothing, and finds differences."""

import pytest

from tests.harness.model import Failure, call
from tests.runner.graph_styles import STYLES


def replayed(scene, task, status="succeeded"):
    """Also checks that the replay had no effect, asked no model, and left the original alone."""
    before = scene.effects(), scene.api.events(task)
    replay = scene.api.until(scene.api.replay(task), status)
    assert (scene.effects(), scene.api.events(task)) == before
    assert (replay["mode"], replay["origin"]) == ("replay", task["id"])
    assert [replay["usage"][name] for name in ("model_calls", "input_tokens", "cost")] == [0, 0, 0]
    assert scene.api.all("approvals/", task=replay["id"]) == []
    return replay


def refunded(scene, style="agent"):
    key = scene.key
    calls = [call("note", key=key), call("refund", key=key, amount=9)]
    task = scene.start(style, call("lookup", key=key), calls, "Done.")
    scene.decide(task, "edit", args={"key": key, "amount": 4})
    return scene.api.until(task, "succeeded")


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_replay_reaches_the_same_answer_by_the_same_prompts(scene, style):
    replay = replayed(scene, refunded(scene, style))
    assert replay["answer"] == "Done."
    assert len(scene.requests()) == 3
    assert scene.events(replay, "replay.differs") == []
    assert {"key": scene.key, "amount": 4} in [each["args"] for each in scene.events(replay, "tool.started")]


def test_a_later_turn_is_replayed_with_its_history_at_level_one(either):
    first = refunded(either)
    second = either.start("agent", call("note", key=either.key), "Again.", thread=first["thread"])
    either.answer(second)
    either.answer(either.start("agent", "And again.", thread=first["thread"]))
    either.api.set_level("L1")
    replay = replayed(either, second)
    assert replay["output"]["messages"][0]["content"] == first["output"]["messages"][0]["content"]
    assert replay["answer"] == "Again."
    assert either.events(replay, "replay.differs") == []
    assert either.api.replay(replay)["origin"] == second["id"]


@pytest.mark.parametrize(
    ("agent", "decision", "body"),
    [("any_value", "respond", {"value": 7}), ("inbox", "approve", {}), ("acting_node", "approve", {})],
)
def test_what_people_decided_is_replayed(scene, agent, decision, body):
    task = scene.start(agent)
    scene.decide(task, decision, **body)
    assert scene.answer(task) == replayed(scene, task)["answer"]


def test_a_rejection_is_replayed(scene):
    task = scene.start("batched", call("refund", key=scene.key, amount=9), "Sorry.")
    scene.decide(task, "reject", message="No.")
    assert scene.answer(task) == replayed(scene, task)["answer"] == "Sorry."


def test_the_steps_of_a_sub_agent_are_replayed_too(scene):
    job = scene.model.script(call("note", key=scene.key), "Noted.")
    task = scene.start("supervisor", call("delegate", job=job), "Done.")
    scene.answer(task)
    started = scene.events(replayed(scene, task), "tool.started")
    assert [each["tool"] for each in started] == ["delegate", "note"]


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ("route", "goes to the step “other”, where the original went to “usual”"),
        ("ends", "ends where the original went to “usual”"),
        ("arguments", "page=2), where the original called lookup("),
        ("adds", "calls note("),
        ("skips", "does not call lookup("),
    ],
)
def test_the_first_difference_is_named(scene, change, sentence):
    task = scene.start("changing")
    scene.answer(task)
    scene.release(f"{scene.key}-{change}")
    replay = replayed(scene, task, "failed")
    assert replay["stop_reason"] == "replay_diverged"
    assert sentence in replay["stop_detail"]


def test_another_prompt_or_answer_on_the_same_path_is_noted(scene):
    prompted = scene.start("reworded", "Hello.")
    scene.answer(prompted)
    scene.release(f"{scene.prompt}-prompt")
    assert "prompt" in scene.events(replayed(scene, prompted), "replay.differs")[0]["detail"]
    answered = scene.start("changing")
    scene.answer(answered)
    scene.release(f"{scene.key}-answer")
    assert "answer differs" in scene.events(replayed(scene, answered), "replay.differs")[0]["detail"]


def test_a_replay_of_a_task_that_stopped_ends_where_it_did(scene):
    waiting = scene.start("agent", call("refund", key=scene.key, amount=9))
    scene.api.pending(waiting)
    assert "matches as far as the original went" in replayed(scene, waiting, "cancelled")["stop_detail"]
    failed = scene.start("agent", Failure(401))
    scene.api.until(failed, "failed")
    assert replayed(scene, failed, "failed")["stop_reason"] == "provider_error"


def test_a_task_that_never_ran_cannot_be_replayed(scene):
    scene.api.set_level("L1")
    task = scene.start("changing")
    assert scene.api.post(f"tasks/{task['id']}/replay/").status_code == 409


def test_a_recorded_error_reads_the_same_after_its_class_has_moved(scene):
    task = scene.start("agent", call("flaky_lookup", key=scene.key), "Done.")
    scene.answer(task)
    (failed,) = scene.events(task, "tool.failed")
    ((stored,),) = scene.stack.query("SELECT error_type FROM console_call WHERE id = %s", [failed["call"]])
    scene.stack.query(
        "UPDATE console_call SET error_type = %s WHERE id = %s", [f"old.{stored}", failed["call"]]
    )
    replay = replayed(scene, scene.api.task(task))
    told = [message["content"] for message in replay["output"]["messages"] if message["type"] == "tool"]
    assert told == scene.told() == [f"Error: {failed['error']}"]
