"""A contract for each place where LangChain or LangGraph is wrapped."""

import subprocess
import sys

import pytest

from tests.harness import ROOT
from tests.harness.model import call
from tests.harness.receiver import Reply


@pytest.mark.parametrize("style", ["hand_written", "hand_written_async"])
def test_a_tool_that_overrides_run_passes_the_gate_once(scene, style):
    task = scene.start(style, call("overrider", key=scene.key), "Done.")
    scene.decide(task)
    scene.answer(task)
    assert scene.done() == ["overrider"]
    assert len(scene.events(task, "tool.started")) == 1


@pytest.mark.parametrize("agent", ["plain_stream", "event_stream", "async_event_stream"])
def test_every_way_to_stream_a_model_passes_the_gate(scene, agent):
    task = scene.start(agent, "Several words here.")
    assert scene.answer(task) == "Several words here."
    assert len(scene.events(task, "model.finished")) == 1


@pytest.mark.parametrize("agent", ["async_retry", "batch_retry", "async_batch_retry", "async_fallback"])
def test_every_way_to_retry_or_fall_back_sees_the_error_of_a_tool_call(scene, agent):
    scene.answer(scene.start(agent, call("flaky_lookup", key=scene.key), "Done."))
    assert (scene.done(), scene.told()) == (["flaky_lookup"] * 2, ["found at last"])


@pytest.mark.parametrize("style", ["agent", "tool_node", "sync_subgraph"])
def test_a_tools_error_goes_to_the_model(scene, style):
    scene.answer(scene.start(style, call("broken_note", key=scene.key), "Done."))
    assert ("the pen broke" in scene.told()[0], scene.done()) == (True, ["broken_note"])


def test_requests_a_function_and_a_write_pass_the_gates(scene, receiver, tmp_path):
    scene.stack.apply({"agents": {"toolless": {"tools": {"pay_supplier": {"risk": "risky"}}}}}, load=False)
    prompt = scene.model.script(call("pay_supplier", key=scene.key))
    given = {
        "url": receiver.answer("/", Reply(body="ok")),
        "prompt": prompt,
        "database": str(tmp_path / "db"),
    }
    task, approvals = scene.approve_all(scene.api.submit("toolless", given))
    assert [each["tool"] for each in approvals] == ["POST 127.0.0.1", "pay_supplier", "work"]
    replay = scene.api.until(scene.api.replay(task), "succeeded")
    assert task["output"] == replay["output"] == {"said": ["ok", "ok", "paid"]}
    assert (len(receiver.received), scene.done()) == (2, ["pay_supplier"])


def test_a_call_from_a_bare_thread_is_refused(scene):
    assert "belongs to no task" in scene.answer(scene.start("bare_thread"))
    assert scene.done() == []


@pytest.mark.slow
def test_a_worker_refuses_to_start_if_a_seam_has_moved(tmp_path):
    program = (
        "from langgraph.pregel import _runner; del _runner.arun_with_retry\n"
        "import sys; sys.argv = ['agentops', 'up', '--port', '0']\n"
        "from agentops.cli import main; main()"
    )
    env = {"AGENTOPS_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=env, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, "arun_with_retry has moved" in done.stderr) == (1, True), done.stderr
