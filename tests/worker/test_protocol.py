"""The worker trusts nothing that a runner sends."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from console.models import Call
from console.policy.lifecycle import Reason
from console.protocol import framing, messages
from console.protocol.records import Address, Blob, CallKind, CallStatus, ProblemKind
from tests.harness import wait_for
from tests.harness.scene import Scene
from tests.harness.stack import Stack


@pytest.fixture(scope="module")
def forging(tmp_path_factory):
    env = {"AGENTOPS_GRAPHS": Path(__file__).with_name("forging")}
    with Stack(tmp_path_factory.mktemp("forging"), env=env) as stack:
        yield stack


@pytest.fixture
def scene(forging, model):
    return Scene(forging, model)


def across(message):
    data = framing.Envelope(message, 3, 4).encode()
    return framing.decode(framing.read_header(data[: framing.HEADER.size]), data[framing.HEADER.size :])


def test_a_message_arrives_as_it_was_sent():
    sent = messages.PutWrites(Address("t"), "a", "", [("名", Blob("msgpack", bytes(range(256))))])
    assert across(sent) == framing.Envelope(sent, 3, 4)


def test_a_message_is_validated_where_it_arrives():
    with pytest.raises(ValidationError, match="phase"):
        across(messages.Halt(0))


def test_a_message_past_the_limit_is_not_sent(monkeypatch):
    monkeypatch.setattr(framing, "MAX_MESSAGE_BYTES", 2**20)
    with pytest.raises(framing.MessageTooLarge, match="the limit is 1 MB"):
        across(messages.Delta("k", 0, "x" * 2**20))


def test_an_action_whose_result_is_past_the_limit_is_recorded_as_done(scene):
    task = scene.start("exports")
    scene.decide(task)
    detail = scene.api.until(task, "failed")["stop_detail"]
    assert detail == "export ran, but its result is lost. A value is too large to record: the limit is 1 MB."
    assert (scene.done(), len(scene.events(task, "tool.finished"))) == (["export"], 1)
    assert scene.api.all("approvals/", task=task["id"], status="pending") == []


def test_a_message_that_a_runner_cannot_read_fails_only_its_own_task(scene):
    scene.api.set_level("L1")
    task = scene.api.submit("bystander", "hi")
    deep = '{"deep": ' + "[" * 220 + "]" * 220 + "}"
    scene.stack.query("UPDATE console_task SET input = %s WHERE status = 'manual'", [deep])
    scene.api.reset_levels()
    scene.api.post(f"tasks/{task['id']}/hand-back/").raise_for_status()
    ended = "SELECT stop_detail, crashes FROM console_task WHERE status = 'failed' AND input = %s"
    ((detail, crashes),) = wait_for(lambda: scene.stack.query(ended, [deep]))
    assert (detail.startswith("The runner could not read a message"), crashes) == (True, 0)


def test_the_protocols_names_are_the_ledgers():
    assert ([*CallKind], [*CallStatus]) == (Call.Kind.values, Call.Status.values)
    assert {*ProblemKind} - {*Reason} == {ProblemKind.PAST_RECORDING}


def test_a_projects_tool_cannot_class_itself_nor_borrow_another_agents_rules(scene):
    rule = {"agents": {"bystander": {"tools": {"own": "read"}}}}
    scene.stack.apply(rule)
    (approval,) = scene.api.pending(scene.start("classes_itself"))
    assert ("Nobody has classed" in approval["reason"], scene.done()) == (True, [])


def test_a_graph_cannot_read_another_agents_thread(scene):
    other = scene.api.until(scene.api.submit("bystander", "private words"), "succeeded")
    task = scene.api.until(scene.api.submit("reads_a_thread", other["thread"]), "failed")
    assert "belongs to another agent" in task["stop_detail"]


@pytest.mark.parametrize("how", ["wrong_type", "workers_message", "unstarted_call"])
def test_a_message_that_makes_no_sense_fails_only_its_own_task(scene, how):
    task = scene.api.until(scene.api.submit("forges", f"{how} {scene.key}"), "failed")
    assert task["stop_detail"].startswith("A step could not be recorded.")
    assert scene.answer(scene.api.submit("bystander", "still here")) == "still here"


def test_a_stored_value_is_never_unpickled(scene):
    assert scene.answer(scene.api.submit("forges", f"pickle {scene.key}")) == "sent"
    assert scene.stack.query("SELECT count(*) FROM writes WHERE type = 'pickle'") == [(1,)]
    assert not Path(f"{scene.stack.env['EFFECTS_FILE']}.unpickled").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "cause"), [("another_run", "that it was not given"), ("too_large", "not allowed")]
)
def test_a_runner_that_breaks_the_protocol_is_killed(scene, how, cause):
    task = scene.api.until(scene.api.submit("forges", f"{how} {scene.key}"), "failed")
    assert (task["stop_reason"], cause in task["stop_detail"]) == ("worker_lost", True)
    assert len({each["pid"] for each in scene.effects()}) == 3
