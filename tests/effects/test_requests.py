"""What a node's own request is as a call, and that its client still works."""

import gzip
import json
import socket
import sys
import threading

import pytest

from tests.effects.kinds import CLIENTS, POST
from tests.effects.services import events
from tests.harness import ROOT, free_port, wait_for
from tests.harness.processes import Process, clean_env

STREAMS = [f"stream_by_{name}" for name in ("urllib", "requests", "httpx", "async_httpx", "aiohttp")]


@pytest.mark.parametrize("way", CLIENTS)
def test_the_card_has_the_address_and_the_body_and_the_server_gets_them(trial, way):
    approval = trial.decide(task := trial.submit(way, path="/refunds"))
    url, path = f"{trial.world.url}/{trial.key}/refunds", f"/{trial.key}/refunds"
    assert approval["args"] == {"url": url, "path": path, "body": {"amount": 5}}
    trial.said(task)
    assert [(each.path, json.loads(each.body)) for each in trial.received()] == [(path, {"amount": 5})]


def test_a_class_and_rules_on_the_path_and_the_body_apply(trial):
    rules = [
        {"when": 'endswith(path, "/users")', "effect": "refuse"},
        {"when": 'body["amount"] > 50', "effect": "ask"},
    ]
    trial.stack.apply({"agents": {"acts": {"tools": {POST: {"risk": "write", "rules": rules}}}}}, load=False)
    assert trial.said(trial.submit("by_httpx")) == "done"
    assert "forbids" in trial.said(refused := trial.submit("handles_errors", path="/a/%2e%2e/users"))
    asks = [
        trial.submit("by_httpx", send={"json": {"amount": 51}}),
        trial.submit("by_httpx", send={"json": {"amount": 1, "padding": "x" * 200_000}}),
    ]
    trial.api.set_level("L2")
    asks.append(trial.submit("by_httpx"))
    assert [trial.api.pending(task)[0]["tool"] for task in asks] == [POST] * 3
    assert [trial.count(task) for task in (refused, *asks)] == [0] * 4


def test_a_classed_node_covers_its_requests_unless_they_have_a_class(trial):
    trial.decide(trial.submit("by_httpx"), "reject")
    trial.classes(kind="node", act="risky")
    task, approvals = trial.approve_all(trial.submit("posts_then_writes"))
    assert ([each["tool"] for each in approvals], task["status"], trial.count(task)) == (
        ["act"],
        "succeeded",
        2,
    )
    trial.classes(**{POST: "forbidden"})
    task, _ = trial.approve_all(trial.submit("by_httpx"))
    assert (task["stop_reason"], trial.count(task)) == ("rejected", 0)


@pytest.mark.parametrize("way", ["by_requests", "by_async_httpx", "by_aiohttp"])
def test_credentials_reach_the_server_and_not_the_ledger(let_go, way):
    secrets = {name: f"{name}-0123456789abcdef" for name in ("header", "query", "body", "cookie", "issued")}

    def echo(handler, request):
        body = json.dumps({"saw": request.headers["X-Api-Key"], "refresh_token": secrets["issued"]})
        handler.whole(
            gzip.compress(body.encode()), Content_Encoding="gzip", Set_Cookie=f"id={secrets['cookie']}"
        )

    given = let_go.given(way, answer=echo, path=f"?page=2&api_key={secrets['query']}", pause=True)
    given |= {
        "headers": {"X-Api-Key": secrets["header"]},
        "send": {"data": {"user": "ada", "password": secrets["body"]}},
    }
    task, (approval, _) = let_go.approve_all(let_go.api.submit("acts", given))
    assert (approval["args"]["query"], approval["args"]["body"]) == (
        {"page": "2", "api_key": "[secret]"},
        {"user": "ada", "password": "[secret]"},
    )
    assert json.loads(task["output"]["said"]) == {
        "saw": secrets["header"],
        "refresh_token": secrets["issued"],
    }
    (request,) = let_go.received()
    assert (secrets["query"] in request.path, secrets["body"].encode() in request.body) == (True, True)
    ledger = let_go.stack.query(
        "SELECT c::text, encode(result, 'escape') FROM console_call c WHERE task_id = %s", [task["id"]]
    )
    shown = [event for event in let_go.api.events(task) if event["kind"].startswith(("tool.", "approval."))]
    assert [name for name, secret in secrets.items() if secret in str([ledger, shown])] == []


def test_a_token_that_a_recorded_response_gave_still_works_after_a_resume(let_go):
    def serve(handler, request):
        is_login = request.method == "GET"
        handler.whole(b'{"access_token": "issued-0123456789"}' if is_login else b"welcome")

    let_go.decide(task := let_go.submit("signs_in_first", answer=serve))
    assert let_go.said(task) == "welcome"
    assert [each.headers["Authorization"] for each in let_go.received()] == [None, "Bearer issued-0123456789"]


@pytest.mark.parametrize("way", STREAMS)
@pytest.mark.parametrize("lines", [None, 2], ids=["to_its_end", "left_early"])
def test_a_stream_is_read_as_it_comes_and_is_replayed(trial, way, lines):
    def words():
        for word in ("one", "two", "three"):
            yield f"{word}\n".encode()
            seen = trial.scratch / trial.key
            wait_for(lambda word=word, seen=seen: seen.exists() and seen.read_text() in (word, "two"))
            if word == "two" and lines:
                released.wait()

    released = threading.Event()
    task = trial.submit(way, answer=lambda handler, _: handler.stream(words()), lines=lines, pause=True)
    task, approvals = trial.approve_all(task)
    released.set()
    said = "one two" if lines else "one two three"
    assert ([each["tool"] for each in approvals], task["output"]) == ([POST, "confirm"], {"said": said})
    assert (trial.said(trial.api.replay(task)), trial.count(task)) == (said, 1)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def hang_up(handler, request):
    handler.close_connection = True


def cut_short(handler, request):
    handler.stream([b"one\n"], ends=False)


def shorter_than_announced(handler, request):
    handler.whole(b"one\n", **{"Content-Length": 5_000_000})
    handler.close_connection = True


@pytest.mark.parametrize(
    "answer", [hang_up, cut_short, shorter_than_announced, lambda handler, _: handler.whole(b"", 504)]
)
def test_an_action_that_is_cut_off_is_in_doubt_and_is_sent_again_only_if_a_person_says_so(trial, answer):
    tasks = {way: trial.submit(way, answer=answer) for way in CLIENTS}
    for task in tasks.values():
        trial.decide(task)
    doubts = {way: trial.api.pending(task)[0] for way, task in tasks.items()}
    assert {way: (doubts[way]["kind"], trial.count(tasks[way])) for way in tasks} == dict.fromkeys(
        tasks, ("in_doubt", 1)
    )
    trial.world.answers.clear()
    for doubt in doubts.values():
        trial.api.decide(doubt, "approve")
    assert {way: (trial.said(task), trial.count(task)) for way, task in tasks.items()} == dict.fromkeys(
        tasks, ("done", 2)
    )


@pytest.mark.parametrize("way", CLIENTS)
def test_an_action_is_not_sent_again_on_a_connection_that_the_gateway_has_closed(trial, way):
    def time_out(handler, request):
        handler.whole(b"", 504)
        handler.close_connection = True

    trial.decide(task := trial.submit(way, answer=time_out))
    (doubt,) = trial.api.pending(task)
    trial.world.answers.clear()
    trial.api.decide(doubt, "approve")
    assert (trial.api.until(task, "succeeded", "waiting")["status"], trial.count(task)) == ("succeeded", 2)


@pytest.mark.parametrize("way", CLIENTS)
def test_a_request_that_was_never_sent_fails_without_doubt(trial, way):

    task, approvals = trial.approve_all(trial.submit(way, url=f"http://127.0.0.1:{free_port()}/x"))
    assert (task["stop_reason"], [each["kind"] for each in approvals]) == ("error", ["action"])


@pytest.mark.parametrize("way", ["deletes_with_retries", "by_aiohttp"])
def test_a_client_does_not_repeat_an_action_by_itself(trial, way):
    trial.decide(task := trial.submit(way, method="DELETE", answer=hang_up))
    assert (trial.api.pending(task)[0]["kind"], trial.count(task)) == ("in_doubt", 1)


def test_a_query_in_two_parts_is_shown_as_it_is_sent(trial):
    approval = trial.decide(task := trial.submit("by_aiohttp", path="?id=1", send={"params": {"id": "2"}}))
    trial.said(task)
    assert (approval["args"]["query"], trial.received()[0].path) == (
        {"id": ["1", "2"]},
        f"/{trial.key}?id=1&id=2",
    )


def as_before_the_upgrade(trial, task):
    """The node has acted, which left no row."""
    forget = "UPDATE console_call SET key = 'gone', place = '', risk = '', digest = ''"
    for change in (
        f"{forget} WHERE task_id = %s AND via IN ('http', 'write')",
        "UPDATE console_event SET at = at - interval '10 years' WHERE task_id = %s",
    ):
        trial.stack.query(change, [task["id"]])


def test_a_step_that_began_before_the_upgrade_asks_whatever_the_class(let_go):
    let_go.decide(task := let_go.submit("by_requests", pause=True))
    let_go.api.pending(task)
    let_go.classes(**{POST: "write"})
    as_before_the_upgrade(let_go, task)
    let_go.decide(task)
    assert "may have been made already" in let_go.decide(task, "respond", message="{}")["reason"]
    assert (let_go.said(task), let_go.count(task)) == ("{}", 1)


def test_a_node_that_may_have_written_before_the_upgrade_says_so(let_go):
    let_go.classes(kind="node", act="read")
    let_go.api.pending(task := let_go.submit("by_sqlite", pause=True))
    let_go.classes(kind="node", act="")
    as_before_the_upgrade(let_go, task)
    let_go.decide(task)
    (approval,) = let_go.api.pending(task)
    assert ("may have been made already" in approval["reason"], let_go.count(task)) == (True, 1)
    let_go.decide(task)
    assert let_go.api.until(task)["status"] == "succeeded"


def test_an_error_status_is_the_response_that_the_client_gets(trial):
    task, _ = trial.approve_all(
        trial.submit("by_requests", answer=lambda handler, _: handler.whole(b"", 422))
    )
    assert "HTTPError: 422 Client Error" in task["stop_detail"]


def test_an_error_that_quotes_the_address_has_its_credentials_masked(trial):
    path, refuse = "?token=0123456789", lambda handler, _: handler.whole(b"", 401)
    task = trial.api.until(trial.submit("by_requests", method="GET", path=path, answer=refuse), "failed")
    assert task["stop_detail"].endswith("?token=[secret]")


def test_a_task_that_ends_on_a_rejection_names_the_call(trial):
    trial.decide(task := trial.submit("by_httpx"), "reject", message="Too much.")
    detail = trial.api.until(task, "failed")["stop_detail"]
    assert detail == f"A person rejected {POST}. It was not carried out. Reason: Too much."


def test_a_persons_response_is_the_body(trial):
    trial.decide(task := trial.submit("by_aiohttp"), "respond", message='{"id": 7}')
    assert (json.loads(trial.said(task)), trial.count(task)) == ({"id": 7}, 0)


def test_large_bodies_go_both_ways(trial):
    task = trial.submit("uploads", megabytes=40, answer=lambda handler, _: handler.whole(b"y" * 20_000_000))
    assert "too large to show" in trial.decide(task)["args"]["body_summary"]
    assert (trial.said(task), len(trial.received()[0].body)) == ("20000000", 40 * 2**20)
    assert (trial.said(trial.api.replay(task)), trial.count(task)) == ("20000000", 1)


def test_a_form_with_a_file_is_the_same_call_each_time_that_it_is_built(let_go):
    task, (approval,) = let_go.approve_all(let_go.submit("uploads_a_form"))
    assert approval["args"]["body"]["title"] == "Report"
    assert (approval["args"]["body"]["file"].startswith("a.bin (2 bytes"), let_go.count(task)) == (True, 1)


def test_polling_is_no_loop(trial):
    assert (trial.said(task := trial.submit("polls", method="GET")), trial.count(task)) == ("done", 8)


@pytest.mark.parametrize("way", ["from_a_thread_left_behind", "from_a_coroutine_left_behind"])
def test_a_request_that_its_node_does_not_wait_for_still_asks(trial, way):
    task, approvals = trial.approve_all(trial.submit(way))
    assert (task["status"], [each["tool"] for each in approvals], trial.count(task)) == (
        "succeeded",
        [POST],
        1,
    )


def test_a_request_long_after_its_node_is_sent_only_if_it_need_not_ask(trial):
    def outcome(**options):
        trial.said(task := trial.submit("long_after_the_node", **options))
        note = trial.scratch / trial.key
        return wait_for(lambda: note.exists() and note.read_text()), trial.count(task)

    said, count = outcome()
    assert ("after the node act had returned, where nobody can be asked" in said, count) == (True, 0)
    trial.classes(**{POST: "write"})
    assert (outcome(), outcome(mode="shadow")[1]) == (("done", 1), 0)
    assert ("outside", "after the node act had returned", POST, True) in trial.touches("acts")


@pytest.mark.parametrize("way", ["refreshes_a_token", "exports_a_span", "traces_with_langsmith"])
def test_tracing_and_token_refreshes_are_no_calls(trial, way):
    trial.said(task := trial.submit(way, answer=lambda handler, _: handler.whole(b"{}")))
    assert ([each.method for each in trial.received()], trial.events(task, "tool.started")) == (["POST"], [])


@pytest.fixture(scope="module")
def mcp_url(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("mcp")
    command = [sys.executable, ROOT / "tests/harness/records_server.py", "records", port]
    env = clean_env(EFFECTS_FILE=folder / "effects.jsonl")
    with Process(command, folder / "mcp.log", env=env, ready=lambda _: listens(port)):
        yield f"http://127.0.0.1:{port}/mcp"


def test_a_tool_that_calls_an_mcp_tool_of_another_name_may_change_something(trial, mcp_url):
    trial.approve_all(trial.submit("wraps_mcp", mcp=mcp_url))
    assert {each[1:] for each in trial.touches("acts") if each[1] in ("records_find", "tidy_up")} == {
        ("records_find", "127.0.0.1 (an MCP server)", False),
        ("tidy_up", "127.0.0.1 (an MCP server)", False),
        ("tidy_up", "MCP tool write", True),
    }


def test_of_an_mcp_session_only_a_call_that_no_tool_makes_asks(trial, mcp_url):
    task, approvals = trial.approve_all(trial.submit("uses_mcp", mcp=mcp_url))
    assert (task["status"], [each["tool"] for each in approvals]) == ("succeeded", ["find", "write"])
    assert approvals[1]["args"] == {"key": trial.key}


def test_a_credential_that_an_mcp_tool_echoes_reaches_the_node_and_not_the_record(trial, mcp_url):
    task, _ = trial.approve_all(
        trial.submit("gives_mcp_a_credential", mcp=mcp_url, echoed="0123456789abcdef")
    )
    (finished,) = trial.events(task, "tool.finished")
    assert finished["result"] == [{"type": "text", "text": "write [secret] on records"}]
    assert task["output"]["said"] == "write 0123456789abcdef on records"


def test_a_remote_graph_can_be_named_as_a_graph_and_its_questions_are_asked(trial):
    def serve(handler, request):
        if command := json.loads(request.body).get("command"):
            return events(handler, values={"said": command["resume"]["q1"]})
        question = {"__interrupt__": [{"id": "q1", "value": "Which account?"}]}
        return events(handler, updates=question, values=question)

    trial.world.answers["named"] = serve
    task = trial.api.submit("remote", {"amount": 5})
    task, approvals = trial.approve_all(task, [{"decision": "respond", "message": "savings"}])
    assert [each["kind"] for each in approvals] == ["action", "question", "action"]
    assert (approvals[0]["args"]["input"], task["output"]) == ({"amount": 5}, {"said": "savings"})
    assert (trial.said(trial.api.replay(task)), trial.world.count("named")) == ("savings", 2)
