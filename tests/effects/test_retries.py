"""An attempt that follows an action gets that action's result, and what the action was based on."""

import pytest

from tests.effects.helpers import drops, finish, let_posts_run, service_at
from tests.harness import free_port, wait_for

SAME = "This very action was already performed"
SENT = '{"sent": true}'
AROUND_A_CHILD = [
    "retries_a_subgraph",
    "retries_around_a_subgraph",
    "async_retries_around_a_subgraph",
    "retries_around_a_task",
    "async_retries_around_a_task",
]


@pytest.mark.parametrize("way", AROUND_A_CHILD)
def test_with_retry_asks_before_a_subgraph_or_a_task_repeats_its_action(trial, way):
    let_posts_run(trial)
    task = trial.submit(way)
    for _ in range(2):
        assert SAME in trial.decide(task, "respond", message=SENT)["reason"]
    assert (trial.said(task), trial.said(trial.api.replay(task)), trial.count(task)) == (
        SENT,
        SENT,
        1,
    )


def test_a_retried_item_of_a_batch_performs_its_own_action(trial):
    task = trial.submit("retries_one_of_a_batch")
    assert finish(trial, task) == (["first", "second"], ["action", "action"])
    assert [each.path.rpartition("/")[2] for each in trial.received()] == ["first", "second"]


@pytest.mark.parametrize("pause_at", ["action", "question"])
def test_with_retry_knows_a_subgraphs_action_from_before_a_resume(let_go, pause_at):
    let_posts_run(let_go)
    assert let_go.decide(task := let_go.submit("asks_inside_a_retry", pause_at=pause_at))["kind"] == pause_at
    assert (SAME in let_go.api.pending(task)[0]["reason"], let_go.count(task)) == (True, 1)


@pytest.mark.parametrize("way", AROUND_A_CHILD)
def test_with_retry_runs_a_subgraph_or_a_task_afresh_if_it_has_only_read(trial, way):
    task = trial.submit(way, method="GET")
    assert (trial.said(task), trial.count(task)) == ("done", 3)


def test_with_retry_gets_the_failed_read_that_its_action_was_based_on(trial):
    let_posts_run(trial)
    other = trial.given()
    task = trial.submit(
        "posts_what_it_read_with_retry", method="GET", other=other["url"], answer=drops(trial, 1)
    )
    assert (finish(trial, task), trial.world.count(other["key"])) == (("unknown", []), 1)


@pytest.mark.parametrize(("way", "agent"), [("alerts_with_retry", "acts"), ("alerts_and_raises", "retries")])
def test_the_read_whose_error_ended_an_attempt_is_made_again_and_the_alert_is_not(trial, way, agent):
    alerts = trial.given()
    task = trial.submit(way, agent=agent, method="GET", other=alerts["url"], answer=drops(trial, 2))
    assert (finish(trial, task), trial.said(trial.api.replay(task))) == (("done", ["action"]), "done")
    assert (trial.count(task), trial.world.count(alerts["key"])) == (3, 1)


def test_with_retry_sends_what_was_never_sent_after_an_alert(trial):
    let_posts_run(trial)
    alerts, url = trial.given(), f"http://127.0.0.1:{(port := free_port())}/k"
    task = trial.submit("alerts_with_retry", url=url, other=alerts["url"], seconds=2)
    wait_for(lambda: trial.world.count(alerts["key"]))
    with service_at(port) as server:
        assert (trial.said(task), len(server.received["k"])) == ("done", 1)


@pytest.mark.parametrize("client", ["by_requests", "by_httpx"])
def test_a_read_that_took_two_tries_keeps_its_answer_after_a_question(trial, client):
    def counts(handler, request):
        handler.close_connection = True
        return len(trial.received()) > 1 and handler.whole(b"%d" % len(trial.received()))

    task = trial.submit("asks_about_what_it_read", client=client, method="GET", answer=counts)
    assert (trial.decide(task)["args"], trial.said(task), trial.count(task)) == ("Pay 2?", "2", 2)


def test_with_retry_reads_again_once_its_attempts_have_stopped_acting(trial):
    def ready_later(handler, request):
        handler.whole(b"done" if len(trial.received()) > 1 else b"pending")

    given = {"method": "GET", "other": trial.given()["url"], "answer": ready_later}
    assert finish(trial, trial.submit("starts_once_then_polls", **given)) == ("done", ["action"])
