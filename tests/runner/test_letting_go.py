"""A waiting run stays alive in its runner. When it is let go, the ledger carries the resume."""

import os
import signal

import pytest

from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.harness.scene import Scene, class_tools
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

KEPT = [
    "agent",
    "falls_back_when_slow",
    "gives_up_on_a_completion",
    "impatient",
    "makes_up_an_id",
    "shell",
    "twice",
]


@pytest.fixture(scope="module")
def workers(tmp_path_factory, env_with_graphs):
    env = env_with_graphs(*KEPT) | {"AGENTOPS_MAX_KEPT_RUNS": 2, "AGENTOPS_LEASE_SECONDS": 3}
    with Stack(tmp_path_factory.mktemp("kept"), "production", env=env, workers=0) as stack:
        stack.add_worker("--concurrency", 1)
        yield class_tools(stack)


@pytest.fixture
def kept(workers, model):
    yield Scene(workers.start(), model)
    for task in workers.api().all("tasks/", status="waiting"):
        workers.api().post(f"tasks/{task['id']}/cancel/")
    wait_for(lambda: not workers.query("SELECT 1 FROM console_task WHERE kept"))


@pytest.fixture
def let_go(production, model):
    return Scene(class_tools(production), model)


def reasons(scene, task):
    return [event["detail"] for event in scene.events(task, "run.let_go")]


def detail(scene, approval):
    return scene.api.get(f"approvals/{approval['id']}/").json()


def two_commands(scene):
    """Return a task that has changed its shell's folder, and the approval of its next command."""
    task = scene.start(
        "shell", call("shell", command="cd sub"), call("shell", command="basename $PWD"), "Done."
    )
    assert not detail(scene, scene.api.pending(task)[0])["session_lost"]
    scene.decide(task)
    return task, scene.api.pending(task)[0]


def test_a_kept_run_takes_no_slot_and_no_running_time(kept):
    with kept.setting("agent", "makes_up_an_id", budget_seconds=2):
        task = kept.start("makes_up_an_id")
        kept.api.pending(task)
        slow = kept.start("agent", Reply("Slow.", delay=2.5))
        assert kept.answer(slow) == "Slow."  # On a worker that runs one task at a time.
        kept.decide(task)
        assert (kept.answer(task), reasons(kept, task)) == ("True", [])


def test_the_oldest_run_is_let_go_when_there_are_too_many(kept):
    tasks = []
    for _ in range(3):
        kept.api.pending(task := kept.start("twice"))
        tasks.append(task)
    assert wait_for(lambda: reasons(kept, tasks[0])) == ["Its worker keeps at most 2 runs."]
    for task in tasks:
        kept.decide(task)
        kept.answer(task)
    assert [len(kept.events(task, "node.resumed")) for task in tasks] == [0, 1, 1]
    assert sorted(kept.done()) == ["note"] * 6 + ["refund"] * 3


def test_a_wrapper_that_was_let_go_halfway_is_in_doubt_even_if_its_task_is_cancelled(kept):
    task = kept.start("agent", call("note_then_refund", key=kept.key), "Done.")
    kept.api.pending(task)
    kept.api.post(f"tasks/{task['id']}/cancel/")
    (doubt,) = wait_for(lambda: kept.api.all("approvals/", task=task["id"], status="pending"))
    assert (doubt["kind"], doubt["tool"], kept.done()) == (
        "in_doubt",
        "note_then_refund",
        ["note_then_refund"],
    )


@pytest.mark.parametrize("agent", ["impatient", "falls_back_when_slow"])
def test_a_time_out_of_the_graphs_own_does_not_count_the_wait(kept, agent):
    task = kept.start(agent)
    assert wait_for(lambda: reasons(kept, task)) == ["Its own code stopped waiting."]
    kept.decide(task)
    assert (kept.answer(task), kept.effects("note")) == ("refunded 1", [])


def test_nor_does_one_around_a_completion_that_waits_for_a_budget(kept):
    task = kept.start("gives_up_on_a_completion", Reply("Yes.", usage=(101_000, 5)))
    kept.api.pending(task)
    kept.release(kept.prompt)
    assert wait_for(lambda: reasons(kept, task)) == ["Its own code stopped waiting."]
    kept.decide(task)
    assert kept.answer(task) == "Yes."


def test_a_decision_reaches_a_gate_while_another_branch_still_works(kept):
    task = kept.start(
        "agent", [call("slow_lookup", key=kept.key), call("refund", key=kept.key, amount=1)], "Done."
    )
    (approval,) = wait_for(lambda: kept.api.all("approvals/", task=task["id"], status="pending"))
    kept.api.decide(approval, "approve")
    kept.wait_for_effect("refund")
    kept.release()
    assert kept.answer(task) == "Done."


def test_a_command_that_was_approved_for_a_shell_that_is_then_lost_asks_again(kept):
    task, approval = two_commands(kept)
    kept.api.post(f"tasks/{task['id']}/pause/")
    kept.api.decide(approval, "approve")
    kept.answer(kept.start("agent", call("lookup", key=kept.key), "Done."))
    os.kill(kept.effects("lookup")[0]["pid"], signal.SIGKILL)
    assert wait_for(lambda: reasons(kept, task)) == ["Its runner has stopped."]
    kept.api.post(f"tasks/{task['id']}/resume/")
    (again,) = kept.api.pending(task)
    assert (again["args"], "was lost after it was approved" in again["reason"]) == (approval["args"], True)
    kept.decide(task)
    kept.answer(task)


def test_only_its_own_worker_resumes_a_kept_run_until_that_dies(kept):
    first, second = kept.start("makes_up_an_id"), kept.start("twice")
    kept.api.pending(first), kept.api.pending(second)
    keeper, other = kept.stack.workers[0], kept.stack.add_worker()
    kept.decide(first)
    assert (kept.answer(first), kept.effects("book")[0]["worker"]) == ("True", keeper.pid)
    keeper.kill()
    kept.decide(second)
    kept.answer(second)
    assert (reasons(kept, second), kept.effects("refund")[0]["worker"]) == (
        ["Its worker has stopped."],
        other.pid,
    )
    assert len(kept.effects("note")) == 2


def test_a_branch_that_finished_beside_a_waiting_one_does_not_run_again(let_go):
    let_go.decide(task := let_go.start("slow_to_save"))
    assert (let_go.answer(task), let_go.done()) == ("refunded 1", ["packed", "refund"])


def test_a_card_and_the_model_are_told_of_a_lost_session(let_go):
    task, approval = two_commands(let_go)
    assert detail(let_go, approval)["session_lost"]
    let_go.decide(task)
    let_go.answer(task)
    assert let_go.told()[1].startswith("agentops-test-shell")
    assert "ran in a new one" in let_go.told()[1]


@pytest.mark.parametrize(
    ("agent", "argument"), [("makes_up_an_id", "reference"), ("random_argument", "amount")]
)
def test_an_argument_that_is_made_up_afresh_asks_again_and_only_what_was_shown_runs(let_go, agent, argument):
    task = let_go.start(agent)
    first = let_go.decide(task)
    (second,) = let_go.api.pending(task)
    old, new = first["args"][argument], second["args"][argument]
    assert f"({argument}: “{old}” → “{new}”). Nothing was done" in second["reason"]
    assert (detail(let_go, second)["earlier_args"], let_go.done()) == (first["args"], [])
    let_go.decide(task)
    let_go.answer(task)
    assert [each[argument] for each in let_go.effects()] == [new]


def test_a_rejection_holds_for_the_same_call_with_a_new_id(let_go):
    task = let_go.start("makes_up_an_id")
    let_go.decide(task, "reject")
    assert (let_go.answer(task), let_go.done()) == ("False", [])


def test_a_performed_action_with_a_new_id_is_not_repeated_unasked(let_go):
    task = let_go.start("stamps_then_refunds")
    let_go.decide(task)
    again = let_go.decide(task, "respond", message="noted")
    assert (again["tool"], "already performed" in again["reason"]) == ("note", True)
    assert (let_go.answer(task), let_go.done()) == ("refunded 1", ["note", "refund"])


def test_a_covered_action_that_was_let_go_halfway_inside_a_container_is_in_doubt(let_go):
    let_go.decide(task := let_go.start("wraps", call("plan_and_ship", key=let_go.key), "Done."))
    asked = [(each["kind"], each["tool"]) for each in let_go.api.pending(task, 2)]
    assert (asked, let_go.done()) == ([("action", "refund"), ("in_doubt", "ship")], ["ship"])


def test_a_call_that_comes_back_after_another_took_its_place_is_known_as_performed(let_go):
    task = let_go.start("pays_in_any_order")
    assert [let_go.decide(task)["args"]["amount"] for _ in range(3)] == [1, 2, 3]
    (again,) = let_go.api.pending(task)
    assert (again["args"]["amount"], "This very action was already performed" in again["reason"]) == (1, True)
