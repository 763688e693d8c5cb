"""The gates on each supported LangGraph. Most of these are other folders' tests, run again in a project's `.venv`."""

# ruff: noqa: F401

import json
import os
import signal

import pytest
from langgraph_sdk import get_sync_client

from console.runner.versions import SUPPORTED
from tests.actions.ledger.test_shadow import test_the_store_is_read_and_not_written
from tests.actions.operations.test_on_a_server import (
    test_a_replay_adds_nothing_to_a_thread_that_its_graph_names,
)
from tests.actions.tasks.test_fork import (
    test_an_edit_is_merged_once_though_the_first_step_pauses,
    test_an_edited_state_is_used_and_routed_by,
)
from tests.contract.releases import RELEASES
from tests.harness.model import call
from tests.playback.test_state_and_comparison import (
    test_a_graphs_own_types_and_delta_channels_are_read_as_plain_data,
)
from tests.runner.deploys import Deploys
from tests.runner.test_after_a_cancel import (
    test_a_request_that_came_to_no_action_is_left_out_of_every_later_turn,
)
from tests.runner.test_approvals import (
    test_an_edit_runs_and_the_model_is_told_of_it,
    test_an_unclassed_tool_asks_and_a_forbidden_one_is_refused,
    test_arguments_that_the_tool_would_refuse_make_no_approval,
    test_of_three_calls_decided_last_to_first_only_the_approved_ones_run,
)
from tests.runner.test_changed_code import (
    CHANGES,
    test_a_change_to_what_has_finished_neither_fails_the_task_nor_asks,
    test_a_sub_agent_that_starts_over_asks_before_it_repeats_a_write,
    test_a_task_fails_if_a_node_that_it_has_yet_to_finish_is_gone,
)
from tests.runner.test_doubt import (
    test_a_node_classed_as_an_action_asks_and_runs_once,
    test_an_action_that_loses_its_connection_is_in_doubt,
)
from tests.runner.test_endings import test_a_result_with_an_error_status_is_shown_as_failed
from tests.runner.test_graph_styles import (
    test_a_sub_agent_with_a_memory_of_its_own_keeps_it,
    test_injected_arguments_are_not_shown_and_survive_an_edit,
    test_only_the_risky_call_asks_and_each_call_is_made_once,
    test_sub_agents_side_by_side_each_get_their_own_approval_and_result,
)
from tests.runner.test_library_features import (
    test_a_fallback_models_reply_stands_after_a_pause,
    test_a_hand_off_to_the_parent_graph_passes_the_gate_and_so_does_the_next_agent,
    test_an_artifact_the_context_and_a_direct_return_survive_pauses,
    test_an_async_entrypoint_gets_its_previous_value_after_a_pause,
    test_each_send_gets_an_approval_and_pydantic_state_survives_the_pause,
    test_parallel_updates_of_a_delta_channel_keep_their_order_after_a_pause,
)
from tests.runner.test_long_tasks import (
    test_a_long_history_is_stored_once_and_comes_back_whole_after_a_pause_and_in_a_fork,
)
from tests.runner.test_model_servers import test_reasoning_and_signatures_are_sent_back_after_a_pause
from tests.runner.test_naming_calls import (
    test_a_retry_policy_repeats_the_failed_read_and_not_the_action,
    test_tools_that_ask_side_by_side_each_get_their_own_answer,
)
from tests.runner.test_other_peoples_graphs import (
    test_a_declared_user_id_is_the_end_users_unless_the_caller_gives_one,
    test_a_factory_gets_the_servers_runtime,
    test_a_node_that_raises_again_on_the_same_state_fails_and_can_be_retried,
    test_an_edit_at_a_breakpoint_is_routed_by,
    test_every_way_to_call_a_completion_model_passes_the_gate,
    test_what_a_subgraph_writes_to_the_stream_is_recorded_once,
)
from tests.runner.test_pausing import (
    test_a_gate_between_two_interrupts_does_not_shift_their_answers,
    test_code_that_swallows_the_pause_neither_succeeds_nor_goes_on,
)
from tests.runner.test_questions import (
    test_a_breakpoint_asks_once,
    test_a_decision_that_the_middleware_would_choke_on_never_reaches_it,
    test_an_answer_must_fit_the_response_schema,
    test_an_argument_that_an_edit_leaves_alone_keeps_its_secret,
    test_middleware_asks_once_about_each_call,
)
from tests.runner.test_recorder import (
    test_state_that_is_not_json_is_shown_and_resumes_intact,
    test_text_that_no_database_takes_is_replaced_visibly,
)
from tests.runner.test_replay import (
    test_the_steps_of_a_sub_agent_are_replayed_too,
    test_what_people_decided_is_replayed,
)
from tests.runner.test_resuming import (
    test_a_graphs_own_run_limit_holds_across_a_pause,
    test_a_tool_nodes_fallback_sees_the_error,
    test_an_injected_argument_that_the_model_gave_is_shown_or_dropped,
    test_async_tasks_that_change_places_keep_their_results,
    test_one_subgraph_run_twice_side_by_side_resumes,
    test_with_retry_on_a_chain_does_not_repeat_its_action,
)
from tests.runner.test_seams import (
    test_a_call_from_a_bare_thread_is_refused,
    test_a_tool_that_overrides_run_passes_the_gate_once,
    test_a_tools_error_goes_to_the_model,
    test_every_way_to_retry_or_fall_back_sees_the_error_of_a_tool_call,
    test_every_way_to_stream_a_model_passes_the_gate,
    test_requests_a_function_and_a_write_pass_the_gates,
)
from tests.server.scenarios import new_thread, on_screen, says, texts

pytestmark = pytest.mark.slow


@pytest.fixture(params=["agent", "unstreamed_sync"])
def graph(request):
    return request.param


@pytest.fixture(scope="module")
def deployed(venv, tmp_path_factory):
    before, after = ({name: pair[side] for name, pair in CHANGES.items()} for side in (0, 1))
    deploys = Deploys(tmp_path_factory.mktemp("deploy"), before)
    (deploys.project / ".venv").symlink_to(venv)
    with deploys:
        deploys.tasks = {name: deploys.api.submit(name, "go") for name in CHANGES}
        for task in deploys.tasks.values():
            deploys.api.until(task, "waiting")
        deploys.deploy(after)
        yield deploys


def probe(scene):
    return json.loads(scene.answer(scene.start("probe")))


def test_every_supported_version_is_tested():
    (major, first), (_, last) = SUPPORTED["langgraph"]
    assert {f"{major}.{minor}" for minor in range(first, last + 1)} <= {each.version for each in RELEASES}


def test_the_graphs_run_on_that_release_without_django_or_the_console(scene, release):
    found = probe(scene)
    assert f"{found['langgraph']}.".startswith(f"{release.version}.")
    assert found["importable"] == []


def test_an_action_whose_runner_is_killed_is_in_doubt_and_nothing_is_repeated(scene):
    task = scene.start("agent", call("note", key=scene.key), call("slow_note", key=scene.key), "Done.")
    scene.wait_for_effect("slow_note")
    os.kill(scene.effects("slow_note")[0]["pid"], signal.SIGKILL)
    assert scene.decide(task, "respond", message="It is in the book.")["kind"] == "in_doubt"
    assert scene.answer(task) == "Done."
    assert (scene.done(), scene.told()) == (["note", "slow_note"], ["noted", "It is in the book."])


def test_a_client_streams_tokens_answers_a_question_and_goes_back_through_the_server_api(scene):
    prompt = scene.model.script(call("ask_colour", key=scene.key), "It is green.", "It is a new one.")
    with get_sync_client(url=f"{scene.stack.url}/langgraph", api_key=scene.stack.tokens["service"]) as client:
        client.runs.wait(thread := new_thread(client), "agent", input=says(prompt))
        (question,) = client.threads.get_state(thread)["interrupts"]
        modes = ["messages-tuple", "updates", "tasks", "checkpoints"]
        parts = [
            *client.runs.stream(
                thread, "agent", command={"resume": {question["id"]: "green"}}, stream_mode=modes
            )
        ]
        assert on_screen(parts)[-1] == "It is green."
        assert {"updates", "tasks", "checkpoints"} < {part.event for part in parts}

        before_the_reply = client.threads.get_history(thread)[1]["checkpoint"]
        assert texts(client.runs.wait(thread, "agent", checkpoint=before_the_reply))[-1] == "It is a new one."
        client.threads.update_state(thread, says("Noted."))
        assert texts(client.threads.get_state(thread)["values"])[-2:] == ["It is a new one.", "Noted."]
        assert "tools" in {node["id"] for node in client.assistants.get_graph("agent")["nodes"]}


# Keep it last.
def test_these_tests_reach_every_seam(scene, request):
    selected = {item.originalname for item in request.session.items if item.path == request.path}
    selected.add(test_every_supported_version_is_tested.__name__)  # `-k VERSION` leaves it out.
    if any(name.startswith("test_") and name not in selected for name in globals()):
        pytest.skip("Only some of the tests have run.")
    reached = {each["key"] for each in scene.stack.effects() if each["name"] == "seam"}
    assert set(probe(scene)["seams"]) - reached == set()
