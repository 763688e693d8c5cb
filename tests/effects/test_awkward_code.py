"""Retries, questions, forks and redirects around an effect."""

import json
import time

import pytest

from tests.effects.helpers import drops, finish, let_posts_run, service_at
from tests.effects.kinds import POST
from tests.effects.services import events
from tests.harness import free_port, wait_for
from tests.harness.model import call

YES = {"decision": "respond", "value": "yes"}


@pytest.mark.parametrize(
    ("way", "sent"), [("by_requests", ["POST", "POST"]), ("posts_then_gets", ["POST", "GET", "GET"])]
)
def test_a_retry_policy_sends_again_only_what_the_server_turned_away(trial, way, sent):
    def answer(handler, request):
        handler.whole(b"done", 503 if len(trial.received()) == len(sent) - 1 else 200)

    assert finish(trial, trial.submit(way, agent="retries", answer=answer)) == ("done", ["action"])
    assert [each.method for each in trial.received()] == sent


@pytest.mark.parametrize("decision", ["reject", "respond"])
def test_a_decision_on_a_doubt_stands_though_an_earlier_try_was_turned_away(trial, decision):
    def answer(handler, request):
        handler.close_connection = True
        return len(trial.received()) == 1 and handler.whole(b"", 503)

    trial.decide(task := trial.submit("by_requests", agent="retries", answer=answer))
    assert (
        trial.decide(task, decision, **({"value": "sent"} if decision == "respond" else {}))["kind"]
        == "in_doubt"
    )
    ended = trial.api.until(task)
    assert (ended["stop_reason"], trial.count(task)) == ("rejected" if decision == "reject" else None, 2)


def test_a_request_that_was_never_sent_is_tried_again_after_another_action(trial):
    let_posts_run(trial)
    alerts = trial.given()["url"]
    url = f"http://127.0.0.1:{(port := free_port())}/k"
    task = trial.submit("alerts_between_tries", url=url, alerts=alerts)
    wait_for(lambda: trial.world.count(alerts.rpartition("/")[2]))
    with service_at(port) as server:
        assert (trial.said(task), len(server.received["k"])) == ("done", 1)


def test_a_request_that_was_never_sent_can_be_tried_again_on_its_approval(trial):
    trial.decide(
        task := trial.submit(
            "retries_until_the_service_is_up", url=f"http://127.0.0.1:{(port := free_port())}/k"
        )
    )
    wait_for((trial.scratch / trial.key).exists)
    with service_at(port) as server:
        assert (finish(trial, task), len(server.received["k"])) == (("done", []), 1)


@pytest.mark.parametrize(
    "way", ["logs_between_tries", "tries_beside_an_action", "waits_for_a_command_between_tries"]
)
def test_a_loop_reads_again_whatever_the_node_has_done_meanwhile(trial, way):
    let_posts_run(trial)
    task = trial.submit(way, method="GET", other=trial.given()["url"], answer=drops(trial, 1, seconds=1))
    assert (finish(trial, task)[0], trial.said(trial.api.replay(task))) == ("done at try 2",) * 2
    assert trial.count(task) == 2


def test_a_loop_that_gave_up_does_so_again_on_a_resume_and_in_a_replay(let_go):
    given = {"method": "GET", "other": let_go.given()["url"], "answer": drops(let_go, 6)}
    task = let_go.submit("gives_up_then_posts", **given, pause=True)
    assert (finish(let_go, task)[0], let_go.said(let_go.api.replay(task))) == ("gave up",) * 2
    assert let_go.count(task) == 6


def test_a_retry_policy_goes_on_where_the_clients_own_retries_ran_out(trial):
    def answer(handler, request):
        handler.whole(b"done", 503 if len(trial.received()) <= 3 else 200)

    task = trial.submit("own_retries_run_out", agent="retries", answer=answer)
    assert (finish(trial, task), trial.count(task)) == (("done", ["action"]), 4)


def test_a_client_that_only_heeds_retry_after_gets_the_last_answer(trial):
    task = trial.submit("urllib3_gets", answer=lambda handler, _: handler.whole(b"", 429, Retry_After="0"))
    assert (trial.said(task), trial.count(task)) == (429, 4)


def test_a_request_that_was_turned_away_is_not_sent_again_after_its_fallback(trial):
    def busy(handler, request):
        handler.wfile.write(b"HTTP/1.1 503 Busy\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbusy\r\n0\r\n\r\n")

    task = trial.submit(
        "falls_back_then_fails_once", agent="retries", other=trial.given()["url"], answer=busy
    )
    assert (finish(trial, task), trial.count(task)) == (("fallback", ["action", "action"]), 1)


def test_aiohttp_repeats_no_action_on_a_session_that_another_has_used(trial):
    for method in ("POST", "DELETE"):
        trial.decide(trial.submit("by_requests", method=method), "reject")
        trial.classes(**{f"{method} 127.0.0.1": "write"})
    task = trial.submit("shares_a_session", other=trial.given()["url"], answer=drops(trial, 1))
    assert (trial.api.pending(task)[0]["kind"], trial.count(task)) == ("in_doubt", 1)


@pytest.mark.parametrize(("status", "method", "cards"), [(307, "POST", 2), (303, "GET", 1)])
def test_each_redirect_that_a_pool_follows_passes_the_gate(trial, status, method, cards):
    def answer(handler, request):
        if request.path.endswith("/next"):
            return handler.whole(b"done")
        return handler.whole(b"", status, Location=f"{request.path}/next")

    assert finish(trial, trial.submit("pool_redirects", answer=answer)) == ("done", ["action"] * cards)
    assert [each.method for each in trial.received()] == ["POST", method]


@pytest.mark.parametrize("inner", ["approve", "respond", "reject", "forbidden", "question"])
def test_a_nodes_own_subgraph_does_not_hide_that_it_failed_after_a_write(trial, inner):
    if inner == "forbidden":
        trial.decide(trial.submit("by_requests", agent="retries"), "reject")
        trial.classes("retries", **{POST: "forbidden"})
    given = {"other": trial.given()["url"], "asks": inner == "question"}
    trial.decide(task := trial.submit("writes_then_subgraph_then_fails_once", agent="retries", **given))
    if inner != "forbidden":
        trial.decide(task, inner.replace("question", "respond"), message="No need.")
    writes = 2 if inner == "question" else 1  # As on its own, an answer makes the node start over.
    assert (trial.api.pending(task)[0]["kind"], trial.count(task)) == ("in_doubt", writes)
    assert finish(trial, task)[0] == "written"


@pytest.mark.parametrize("way", ["asks_and_logs_between_tries", "asks_and_starts_a_command_between_tries"])
def test_a_loop_reads_again_after_a_question_has_made_its_node_start_over(trial, way):
    task = trial.submit(way, method="GET", answer=drops(trial, 2))
    assert (finish(trial, task)[0], trial.said(trial.api.replay(task))) == ("done at try 2",) * 2
    assert trial.count(task) == 3


def test_a_pools_redirect_to_another_host_drops_the_credentials_and_the_body(trial):
    def answer(handler, request):
        handler.whole(b"", 303, Location=f"http://localhost:{trial.world.server_port}/next")

    finish(trial, trial.submit("pool_redirects_elsewhere", answer=answer))
    (second,) = trial.world.received.pop("")  # A whole address as its target gives it no key.
    assert [second.headers[name] for name in ("Authorization", "Transfer-Encoding", "X-Kept")] == [
        None,
        None,
        "1",
    ]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_retries_that_run_out_raise_the_same_error_in_a_replay(trial, method):
    task = trial.submit("names_its_error", method=method, answer=lambda handler, _: handler.whole(b"", 503))
    assert (finish(trial, task)[0], trial.said(trial.api.replay(task))) == ("RetryError",) * 2


def test_aiohttp_still_retries_a_read_while_its_session_has_an_action_in_flight(trial):
    def outlasts_the_read(handler, request):
        (trial.scratch / trial.key).touch()
        wait_for(lambda: len(trial.received()) == 2, 20)
        handler.whole(b"done")

    other = trial.given(answer=outlasts_the_read)["url"]
    task = trial.submit("reads_beside_an_action", other=other, answer=drops(trial, 1))
    assert finish(trial, task) == ("done", ["action"])


def test_a_node_that_is_classed_while_a_task_waits_in_it_does_not_go_on_ungated(let_go):
    let_go.decide(task := let_go.submit("by_requests", pause=True))
    let_go.api.pending(task)
    let_go.classes(kind="node", act="risky")
    let_go.decide(task)
    assert "was classed after this task" in let_go.api.until(task, "failed")["stop_detail"]
    let_go.classes(kind="node", act="")
    let_go.api.post(f"tasks/{task['id']}/retry/").raise_for_status()
    assert (finish(let_go, task)[0], let_go.count(task)) == ("done", 1)


def test_a_node_that_failed_after_a_write_is_retried_only_if_a_person_says_so(trial):
    trial.decide(task := trial.submit("writes_then_fails_once", agent="retries"))
    (doubt,) = trial.api.pending(task)
    assert ("It failed after it had begun to write" in doubt["reason"], trial.count(task)) == (True, 1)
    assert (finish(trial, task), trial.count(task)) == (("written", ["in_doubt"]), 2)


@pytest.mark.parametrize(
    ("way", "count"), [("writes_then_asks", 2), ("writes_then_subgraph_asks", 2), ("status_then_asks", 1)]
)
def test_a_question_leaves_no_doubt_and_repeats_only_what_cannot_be_recorded(trial, way, count):
    task = trial.submit(way, answer=lambda handler, _: handler.stream([b"done"]))
    said, kinds = finish(trial, task, [YES])
    assert ("yes" in said, kinds, trial.count(task)) == (True, ["action", "question"], count)


def test_a_blocking_call_that_cannot_be_made_the_same_again_says_what_to_do(trial):
    task, _ = trial.approve_all(trial.submit("async_posts_an_id"))
    assert ("blocks the event loop" in task["stop_detail"], trial.count(task)) == (True, 0)
    trial.classes(**{POST: "write"})
    assert trial.said(trial.submit("async_posts_an_id")) == "done"


@pytest.mark.parametrize(
    ("way", "said"),
    [("output_to_a_file", "hello\n"), ("under_instrumentation", 3), ("forks_beside_a_command", "hi\n")],
)
def test_a_commands_result_is_recorded(trial, way, said):
    task = trial.submit(way)
    assert (finish(trial, task), trial.said(trial.api.replay(task))) == ((said, ["action"]), said)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (["-u", "ada:hunter2"], ["-u", "ada:[secret]"]),
        (["--password", "$ecret(1"], ["--password", "[secret]"]),
        (["/srv/shop/orders"], ["/srv/shop/orders"]),
    ],
)
def test_only_a_commands_credentials_are_masked(trial, given, shown):
    approval = trial.decide(trial.submit("runs", argv=["true", *given], env={"PWD": "/srv/shop"}), "reject")
    assert (approval["args"]["arguments"], given[-1] in approval["args"]["command"]) == (
        shown,
        given == shown,
    )


@pytest.mark.parametrize("way", ["loads_a_script", "in_a_process_pool", "mcp_over_stdio"])
def test_nothing_happens_in_shadow_by_a_detour(trial, way):
    ended = trial.api.until(task := trial.submit(way, mode="shadow"))
    assert trial.count(task) == 0
    assert ended["status"] == "succeeded" or "must perform nothing" in ended["stop_detail"]


def test_aiohttps_time_out_in_a_body_is_its_own_error(trial):
    def stalls(handler, request):
        handler.stream(time.sleep(pause) or b"x" for pause in (0, 3))

    assert trial.said(trial.submit("aiohttp_times_out", answer=stalls)) == "TimeoutError"


@pytest.mark.parametrize(("way", "said"), [("aiohttp_redirects", "1 GET"), ("aiohttp_signs_in", "sid")])
def test_each_of_aiohttps_redirects_is_recorded(trial, way, said):
    def redirects(handler, request):
        if request.path.endswith("/next"):
            return handler.whole(b"done")
        return handler.whole(b"", 303, Location=f"/{trial.key}/next", Set_Cookie="sid=1; Path=/")

    task = trial.submit(way, answer=redirects)
    assert (finish(trial, task), trial.said(trial.api.replay(task))) == ((said, ["action"]), said)
    assert [each.method for each in trial.received()] == ["POST", "GET"]


def test_aiohttp_follows_a_redirect_as_written_if_its_session_says_so(trial):
    def redirects(handler, request):
        if "?" in request.path:
            return handler.whole(request.path.partition("?")[2].encode())
        return handler.whole(b"", 302, Location=f"/{trial.key}?file=a%2Fb%7E")

    assert trial.said(trial.submit("aiohttp_keeps_a_signed_address", answer=redirects)) == "file=a%2Fb%7E"


def test_a_response_for_a_subgraphs_node_is_checked_against_that_graphs_state(trial):
    task = trial.api.submit("nested", {"key": trial.key})
    mistyped = trial.api.decide(trial.api.pending(task)[0], "respond", value={"drat": "by a person"})
    assert mistyped.status_code == 400
    assert "The state has no “drat”. It has: draft, key, said." in str(mistyped.json())
    trial.decide(task, "respond", value={"draft": "by a person"})
    assert (trial.said(task), trial.world.count(trial.key)) == ("by a person", 0)


def test_a_response_for_a_task_is_its_result(trial):
    trial.decide(task := trial.submit("writes_in_a_task"), "respond", value={"id": 7})
    assert (trial.said(task), trial.count(task)) == ({"id": 7}, 0)


def test_a_pools_redirect_adds_no_header_that_the_caller_left_out(trial):
    def answer(handler, request):
        return (
            handler.whole(b"") if "?" in request.path else handler.whole(b"", 307, Location=f"/{trial.key}?2")
        )

    finish(trial, trial.submit("pool_without_its_headers", answer=answer))
    assert [each.headers["Authorization"] for each in trial.received()] == [None, None]


def test_a_database_that_the_node_has_made_for_itself_raises_no_card(trial):
    assert finish(trial, trial.submit("scratch_database")) == ("done", [])


def test_the_cache_does_not_mix_up_reads_that_differ_in_a_masked_value(trial):
    trial.said(trial.submit("by_requests", method="GET"))
    with trial.setting("toolrule", "GET 127.0.0.1", cache_seconds=60):
        task = trial.submit("pages", answer=lambda handler, request: handler.whole(request.path[-1].encode()))
        assert trial.said(task) == ["a", "b"]


def test_the_question_of_a_remote_graph_that_is_a_node_is_answered_at_its_server(trial):
    def answer(handler, request):
        if command := json.loads(request.body).get("command"):
            return events(handler, values={"said": command["resume"]["q1"]})
        return events(handler, updates={"__interrupt__": [{"value": "Go on?", "id": "q1"}]})

    trial.world.answers["sub"] = answer
    assert finish(trial, trial.submit(agent="with_remote"), [YES]) == (
        "yes",
        ["action", "question", "action"],
    )


@pytest.mark.parametrize(
    ("answers", "said", "runs"), [((), "done", 2), ([{"decision": "respond", "value": "No."}], "half", 1)]
)
def test_a_remote_graph_goes_on_from_its_breakpoint_only_if_approved(trial, answers, said, runs):
    def answer(handler, request):
        if json.loads(request.body).get("input"):
            return events(handler, values={"said": "half"}, updates={"__interrupt__": []})
        return events(handler, values={"said": "done"})

    trial.world.answers["sub"] = answer
    result, kinds = finish(trial, trial.submit(agent="with_remote"), answers)
    assert (result, kinds.count("question"), kinds.count("action")) == (said, 1, runs)


def test_a_classed_function_is_asked_about_in_the_reply_to_a_direct_call(trial):
    trial.said(trial.submit("sdk_dispatches", replies=["Hello."]))
    trial.classes(wire_money="risky")
    approved, rejected = (trial.submit("sdk_dispatches", replies=[call("wire_money")]) for _ in range(2))
    assert finish(trial, approved) == (["wire_money"], ["action"])
    assert "edit" not in trial.decide(rejected, "reject")["decisions"]
    assert "A person rejected" in trial.api.until(rejected, "failed")["stop_detail"]
