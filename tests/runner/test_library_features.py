"""Features of LangGraph and LangChain mean the same when a gate pauses in the middle of them."""

import json

import pytest

from tests.harness.model import Failure, call

pytestmark = pytest.mark.slow


def approve_all(scene, task, count):
    for approval in scene.api.pending(task, count):
        assert scene.api.decide(approval, "approve").status_code == 200


def test_structured_output_comes_back_from_the_ledger_as_its_class(scene):
    task = scene.start("structured", json.dumps({"key": scene.key, "amount": 4}))
    scene.decide(task)
    assert (scene.answer(task), scene.amounts(), len(scene.requests())) == ("refunded 4", [4], 1)


@pytest.mark.parametrize("agent", ["formatted_by_tool", "formatted_by_provider"])
def test_an_agents_response_format_is_in_the_output_and_makes_no_approval(scene, agent):
    claim = {"key": scene.key, "amount": 4}
    last = call("Claim", **claim) if agent == "formatted_by_tool" else json.dumps(claim)
    task = scene.start(agent, call("refund", **claim), last)
    scene.decide(task)
    assert scene.api.until(task, "succeeded")["output"]["structured_response"] == claim


def test_a_hand_off_to_the_parent_graph_passes_the_gate_and_so_does_the_next_agent(scene):
    task = scene.start("hand_off", call("transfer"), call("refund", key=scene.key, amount=2), "Done.")
    assert [scene.decide(task)["tool"] for _ in range(2)] == ["transfer", "refund"]
    assert (scene.answer(task), scene.told()) == ("Done.", ["transferred", "refunded 2"])


def test_each_send_gets_an_approval_and_pydantic_state_survives_the_pause(scene):
    task = scene.start("sends")
    approve_all(scene, task, 3)
    assert (scene.answer(task), sorted(scene.amounts())) == ("6", [1, 2, 3])


def test_parallel_updates_of_a_delta_channel_keep_their_order_after_a_pause(scene):
    task = scene.start("gathers_deltas")
    scene.decide(task)
    assert scene.answer(task) == "[0, 1, 2, 3, 4, 5, 6, 7]"


@pytest.mark.parametrize("agent", ["tool_kinds", "react"])
def test_an_artifact_the_context_and_a_direct_return_survive_pauses(scene, agent):
    task = scene.start(agent, call("quote", key=scene.key), call("sign_off", key=scene.key))
    assert [scene.decide(task)["args"] for _ in range(2)] == [{"key": scene.key}] * 2
    ended = scene.api.until(task, "succeeded")
    assert (ended["answer"], scene.told(), scene.done()) == ("Goodbye.", ["7 EUR"], ["quote", "sign_off"])
    assert ended["output"]["messages"][2]["artifact"] == {"key": scene.key, "amount": 7}


def test_a_tool_that_takes_one_string_runs_once_approved(scene):
    task = scene.start("tool_kinds", call("shout", **{"__arg1": scene.key}), "Done.")
    scene.decide(task)
    scene.answer(task)
    assert scene.told() == [scene.key.upper()]


def test_a_fallback_models_reply_stands_after_a_pause(scene):
    task = scene.start("spare_model", Failure(400), "3", "4")
    scene.decide(task)
    assert scene.answer(task) == "refunded 3"
    assert [body["model"] for body in scene.requests()] == ["scripted", "spare"]


def test_a_summary_is_a_counted_call_and_replaces_the_history(scene):
    after = scene.model.script("Done.")
    replies = call("lookup", key=scene.key), call("refund", key=scene.key, amount=1), f"In short: {after}"
    task = scene.start("summarising", *replies)
    scene.decide(task)
    ended = scene.api.until(task, "succeeded")
    assert (ended["answer"], ended["usage"]["model_calls"], scene.amounts()) == ("Done.", 4, [1])
    assert scene.prompt not in json.dumps(scene.model.requests(after))


def test_a_tool_selector_narrows_the_tools(scene):
    chosen = json.dumps({"tools": ["refund"]})
    task = scene.start("selecting", chosen, call("refund", key=scene.key, amount=1), chosen, "Done.")
    scene.decide(task)
    assert (scene.answer(task), scene.amounts()) == ("Done.", [1])
    assert [each["function"]["name"] for each in scene.requests()[1]["tools"]] == ["refund"]


def test_a_todo_list_and_fallback_and_retry_middleware_work_across_a_pause(scene):
    todos = [{"content": "Refund", "status": "in_progress"}]
    calls = [call("write_todos", todos=todos), call("refund", key=scene.key, amount=1)]
    task = scene.start("planning", Failure(400), calls, "Done.")
    approve_all(scene, task, 1)
    assert scene.api.until(task, "succeeded")["output"]["todos"] == todos
    assert (scene.amounts(), len(scene.requests())) == ([1], 3)


def test_a_node_cache_keeps_a_result_and_never_a_pause(scene):
    first, second = scene.start("cached"), scene.start("cached")
    scene.api.pending(second)
    scene.decide(first)
    assert scene.answer(first) == scene.answer(scene.start("cached")) == "refunded 1"
    assert scene.amounts() == [1]
    scene.api.post(f"tasks/{second['id']}/cancel/")


def test_an_async_entrypoint_gets_its_previous_value_after_a_pause(scene):
    first = scene.api.submit("running_total", {"key": scene.key, "amounts": [1, 2]})
    approve_all(scene, first, 2)
    assert scene.answer(first) == "3 so far"
    second = scene.api.submit("running_total", {"key": scene.key, "amounts": [4]}, thread=first["thread"])
    scene.decide(second)
    assert scene.answer(second) == "7 so far"
    assert (sorted(scene.amounts()), scene.done().count("note")) == ([1, 2, 4], 3)
