"""Each kind of effect happens once, after its approval, and never in a task that must perform nothing."""

import threading

import pytest

from tests.effects.kinds import CLIENTS, POST, RECORDED, WRITES
from tests.harness import wait_for


def decide_each(trial, tasks, expected, decision="approve"):
    """Return the approvals by way, having checked each one's kind and name."""
    approvals = {way: trial.api.pending(task)[0] for way, task in tasks.items()}
    assert {way: (each["kind"], each["tool"]) for way, each in approvals.items()} == {
        way: expected(way) for way in tasks
    }
    for approval in approvals.values():
        assert trial.api.decide(approval, decision).status_code == 200
    return approvals


def counts(trial, tasks):
    return {trial.count(task) for task in tasks.values()}


@pytest.mark.parametrize("way", [*RECORDED, *WRITES])
def test_it_asks_happens_once_across_a_pause_and_not_in_a_replay(trial, way):
    name, said = (RECORDED | WRITES)[way]
    task = trial.submit(way, pause=True)
    (approval,) = trial.api.pending(task)
    assert (approval["kind"], approval["tool"], trial.count(task)) == ("action", name, 0)
    trial.decide(task)
    assert trial.decide(task)["tool"] == "confirm"
    assert (trial.said(task), trial.count(task)) == (said, 1)
    assert (trial.said(trial.api.replay(task)), trial.count(task)) == (said, 1)


def test_the_ledger_answers_after_a_restart(let_go):
    tasks = {way: let_go.submit(way, pause=True) for way in RECORDED}
    decide_each(let_go, tasks, lambda way: ("action", RECORDED[way][0]))
    wait_for(lambda: counts(let_go, tasks) == {1})
    for task in tasks.values():
        let_go.api.pending(task)
    let_go.stack.restart()
    decide_each(let_go, tasks, lambda way: ("action", "confirm"))
    assert {way: let_go.said(task) for way, task in tasks.items()} == {way: RECORDED[way][1] for way in tasks}
    assert counts(let_go, tasks) == {1}


def test_a_node_that_has_written_is_in_doubt_if_it_is_let_go_before_its_end(let_go):
    tasks = {way: let_go.submit(way, pause=True) for way in WRITES}
    decide_each(let_go, tasks, lambda way: ("action", "act"))
    for task in tasks.values():
        doubt, other = sorted(let_go.api.pending(task, 2), key=lambda each: each["tool"])
        assert (doubt["kind"], other["tool"]) == ("in_doubt", "confirm")
        let_go.api.decide(other, "reject")
        let_go.api.decide(doubt, "respond", value={"said": "by a person"})
    assert ({let_go.said(task) for task in tasks.values()}, counts(let_go, tasks)) == ({"by a person"}, {1})


def test_what_came_before_a_write_is_not_repeated_when_the_node_runs_again(let_go):
    task, approvals = let_go.approve_all(let_go.submit("posts_then_writes"))
    assert [each["tool"] for each in approvals] == [POST, "act"]
    assert (task["output"]["said"], len(let_go.received()), let_go.count(task)) == ("done, written", 1, 2)
    assert (let_go.said(let_go.api.replay(task)), let_go.count(task)) == ("done, written", 2)


def test_an_action_that_a_crash_cuts_off_is_in_doubt(let_go):
    released = threading.Event()
    names = {way: RECORDED[way][0] for way in RECORDED.keys() - {"blocking_the_loop"}}
    names |= dict.fromkeys(["writes_then_hangs", "writes_sql_then_hangs"], "act")
    let_go.world.holds_mail = True
    tasks = {way: let_go.submit(way, answer=lambda *_: released.wait(), method="POST") for way in names}
    decide_each(let_go, tasks, lambda way: ("action", names[way]))
    wait_for(lambda: all(let_go.count(task) == 1 + ("hangs" in way) for way, task in tasks.items()))
    before = {way: let_go.count(task) for way, task in tasks.items()}
    let_go.stack.restart()
    released.set()
    let_go.world.holds_mail = False
    for way, task in tasks.items():
        doubt = let_go.decide(task, "respond", value={"said": "by a person"})
        assert (doubt["kind"], doubt["tool"]) == ("in_doubt", names[way])
    assert {way: let_go.api.until(task)["status"] for way, task in tasks.items()} == dict.fromkeys(
        tasks, "succeeded"
    )
    assert {way: let_go.count(task) for way, task in tasks.items()} == before


def test_nothing_happens_in_shadow(trial):
    tasks = {way: trial.submit(way, mode="shadow") for way in RECORDED | WRITES}
    ended = {way: trial.api.until(task) for way, task in tasks.items()}
    # That one reads a key of the answer, which a placeholder lacks.
    assert {way for way, task in ended.items() if task["status"] != "succeeded"} == {
        *WRITES,
        "by_remote_graph",
    }
    for way in WRITES:
        cause = "a change to the file" if "file" in way else "an SQL write"
        assert f"The node “act” was stopped before {cause}" in ended[way]["stop_detail"]
    assert counts(trial, tasks) == {0}


def test_nothing_happens_in_an_evaluation(trial):
    admin, inputs = trial.stack.api("admin"), [trial.given(way) for way in RECORDED | WRITES]
    cases = admin.post("sets/", json={"agent": "acts", "name": "Ways"}).json()
    for given in inputs:
        assert admin.post(f"sets/{cases['id']}/cases/", json={"input": given}).status_code == 201
    (version,) = admin.all("versions/", agent="acts")
    (run,) = admin.post(f"versions/{version['id']}/evaluate/").json()["results"]
    path = f"evaluations/{run['id']}/"
    report = wait_for(lambda: (now := admin.get(path).json())["status"] != "running" and now)
    assert report["figures"]["candidate"]["rates"]["success"] == [len(RECORDED) - 1, len(inputs)]
    assert {trial.world.count(given["key"]) for given in inputs} == {0}


def test_nothing_happens_at_l1_though_it_is_approved(trial):
    names = RECORDED | WRITES
    tasks = {way: trial.submit(way) for way in names}
    approvals = [trial.api.pending(task)[0] for task in tasks.values()]
    trial.api.set_level("L1")
    for approval in approvals:
        trial.api.decide(approval, "approve")
    for task in tasks.values():
        trial.api.until(task, "held")
    assert counts(trial, tasks) == {0}
    trial.api.set_level("L3")
    assert {way: trial.said(task) for way, task in tasks.items()} == {way: names[way][1] for way in tasks}
    assert counts(trial, tasks) == {1}


def test_a_rejected_action_never_happens_and_ends_a_task_that_does_not_handle_it(trial):
    names = RECORDED | WRITES
    tasks = {way: trial.submit(way) for way in names}
    decide_each(trial, tasks, lambda way: ("action", names[way][0]), "reject")
    assert {way: trial.api.until(task)["stop_reason"] for way, task in tasks.items()} == dict.fromkeys(
        tasks, "rejected"
    )
    assert counts(trial, tasks) == {0}


@pytest.mark.parametrize("way", CLIENTS)
def test_a_read_does_not_ask_and_is_made_once(let_go, way):
    let_go.decide(task := let_go.submit(way, method="GET", pause=True))
    assert (let_go.said(task), let_go.said(let_go.api.replay(task)), let_go.count(task)) == (
        "done",
        "done",
        1,
    )


def test_a_replay_stops_before_a_write_that_the_original_did_not_make(trial):
    task = trial.api.until(trial.submit("writes_if_told"), "succeeded")
    (trial.scratch / trial.key).touch()
    replay = trial.api.until(trial.api.replay(task), "failed")
    assert "In the step “act”, today's code calls for an SQL write (INSERT INTO" in replay["stop_detail"]
    assert trial.count(task) == 0
