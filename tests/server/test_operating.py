"""Several web processes, webhooks, crons, files, and what is kept or deleted."""

import base64
import os
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import httpx
import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError
from standardwebhooks import Webhook

from tests.harness import free_port, wait_for
from tests.harness.processes import Process
from tests.harness.stack import MANAGE, answers
from tests.server.scenarios import data_of, new_thread, read_until, refund_script, request, says, start_held
from tests.server.servers import SIGNING_SECRET

LONG_AGO = "2000-01-01 00:00:00"


@pytest.fixture
def client(console):
    with console.client() as connected:
        yield connected


def update(console, table, assignment, condition="TRUE"):
    console.stack.query(f"UPDATE console_{table} SET {assignment} WHERE {condition} RETURNING 1")


@pytest.mark.slow
def test_another_web_process_resumes_a_stream(in_production, tmp_path):
    port = free_port()
    other = replace(in_production, url=f"http://127.0.0.1:{port}/langgraph")
    options = {
        "env": in_production.stack.env | {"AGENTOPS_GRAPHS": ""},
        "ready": lambda _: answers(f"{other.url}/ok"),
    }
    with (
        Process([*MANAGE, "serve", "--port", port], tmp_path / "web.log", **options),
        in_production.client() as client,
    ):
        thread, held = new_thread(client), {"log": [], "until": str(tmp_path / "go")}
        with closing(client.runs.stream(thread, "steps", input=held, stream_mode="updates")) as parts:
            first, last = read_until(parts, lambda part: part.event == "updates")
        (tmp_path / "go").touch()

        with other.client() as elsewhere:
            rest = [*elsewhere.runs.join_stream(thread, first.data["run_id"], last_event_id=last.id)]

    assert [part.data for part in rest] == [{"second": {"log": ["second"]}}]


@pytest.mark.slow
def test_a_stream_outlives_its_web_process_and_its_run_is_not_cancelled(in_production, tmp_path):
    with in_production.client() as client:
        held = {"log": [], "until": str(tmp_path / "go")}
        parts = client.runs.stream(
            new_thread(client), "steps", input=held, stream_mode="updates", on_disconnect="cancel"
        )
        read_until(parts, lambda part: part.event == "updates")

        web = in_production.stack.web
        logged = len(web.log())
        web.terminate()
        web.wait()
        assert "ERROR" not in web.log()[logged:]
        in_production.stack.start()
        (tmp_path / "go").touch()

        assert [part.data for part in parts] == [{"second": {"log": ["second"]}}]


@pytest.mark.slow
def test_without_redis_runs_are_streamed_and_what_needs_the_graphs_code_says_why_not(in_production):
    redis = in_production.stack.redis
    with in_production.client() as client:
        redis.stop()
        try:
            parts = [*client.runs.stream(thread := new_thread(client), "steps", input={"log": []})]
            refused = request(in_production, "GET", f"/threads/{thread}/state")
        finally:
            redis.start()

        assert data_of(parts, "values")[-1] == {"log": ["first plain", "second"]}
        assert (refused.status_code, "Redis is not available" in refused.text) == (503, True)
        wait_for(
            lambda: request(in_production, "GET", f"/threads/{thread}/state").is_success, what="the state"
        )


@pytest.mark.slow
def test_a_silent_stream_has_heartbeats(in_embedded):
    body, headers = (
        {"assistant_id": "steps", "input": {}, "after_seconds": 3600},
        {"x-api-key": in_embedded.key},
    )
    with httpx.stream(
        "POST", f"{in_embedded.url}/runs/stream", json=body, headers=headers, timeout=60
    ) as response:
        lines = filter(None, response.iter_lines())
        assert [next(lines).partition(" ")[0] for _ in range(5)] == [":", "event:", "data:", "id:", ":"]


def test_an_expired_stream_says_so_and_the_result_is_still_there(console, client):
    run = client.runs.create(thread := new_thread(client), "steps", input={"log": []})
    result = client.runs.join(thread, run["run_id"])

    update(console, "serverrun", f"stream_until = '{LONG_AGO}'", "stream_until IS NOT NULL")

    wait_for(
        lambda: data_of(client.runs.join_stream(thread, run["run_id"]), "gap"), what="the stream to expire"
    )
    assert data_of(client.runs.join_stream(thread, run["run_id"]), "values") == []
    assert client.runs.join(thread, run["run_id"]) == result


def test_a_deleted_run_is_not_in_its_threads_stream(client):
    thread = new_thread(client)
    for label in ("deleted", "kept"):
        run = client.runs.create(thread, "steps", input={"log": [label]}, stream_mode="updates")
        client.runs.join(thread, run["run_id"])
        if label == "deleted":
            client.runs.delete(thread, run["run_id"])

    with closing(client.threads.join_stream(thread, last_event_id="-")) as parts:
        assert next(parts).data["run_id"] == run["run_id"]


def test_a_webhook_gets_the_run_if_its_host_is_allowed(console, client, receiver):
    options = {"input": {"log": []}, "webhook": f"{receiver.url}/done"}
    with pytest.raises(UnprocessableEntityError, match="Webhook hosts"):
        client.runs.create(None, "steps", **options)
    sql = "INSERT INTO console_webhookhost (origin, secret) VALUES (%s, 'env:SIGNING_SECRET') RETURNING id"
    console.stack.query(sql, [receiver.url])

    run = client.runs.create(None, "steps", **options)

    (received,) = receiver.wait()
    sent = Webhook(SIGNING_SECRET).verify(received.body, received.headers)
    assert (sent["run_id"], sent["status"], sent["values"]) == (
        run["run_id"],
        "success",
        {"log": ["first plain", "second"]},
    )


def test_a_cron_is_a_schedule_that_starts_runs_until_its_end(console, client):
    thread, options = new_thread(client), {"input": {"log": []}, "context": {"tone": "daily"}}
    cron = client.crons.create_for_thread(thread, "steps", schedule="0 3 * * *", **options)
    assert f"cron {cron['cron_id']}" in [
        each["name"] for each in console.stack.api("admin").all("schedules/")
    ]
    ended = request(console, "PATCH", f"/runs/crons/{cron['cron_id']}", {"end_time": "2001-01-01T00:00:00"})
    assert ended.json()["next_run_date"] is None

    update(console, "schedule", f"next_at = '{LONG_AGO}'", f"name = 'cron {cron['cron_id']}'")

    (run,) = wait_for(lambda: client.runs.list(thread), what="the cron's run")
    assert client.runs.join(thread, run["run_id"]) == {"log": ["first daily", "second"]}
    assert client.crons.search(thread_id=thread)[0]["next_run_date"] is None
    client.threads.delete(thread)
    assert client.crons.count(thread_id=thread) == 0


def test_a_file_comes_back_whole(client, model):
    image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + os.urandom(2_000_000)).decode()
    content = [
        {"type": "text", "text": model.script("A picture.")},
        {"type": "image", "mime_type": "image/png", "base64": image},
    ]

    streamed = data_of(
        client.runs.stream(thread := new_thread(client), "chat", input=says(content)), "values"
    )

    for values in (
        streamed[-1],
        client.threads.get_state(thread)["values"],
        client.threads.get(thread)["values"],
    ):
        assert values["messages"][0]["content"] == content


def test_deleting_a_thread_removes_its_content_and_keeps_the_audit_trail(console, client, model):
    (order, prompt), api = refund_script(model), console.stack.api("admin")
    run = client.runs.create(
        thread := new_thread(client, metadata={"note": order}), "chat", input=says(prompt)
    )
    replay = api.until(api.replay(api.until(run["task_id"], "succeeded")), "succeeded")

    client.threads.delete(thread)

    for task in (run["task_id"], replay):
        assert api.task(task)["status"] == "succeeded"
        assert order not in str([api.task(task), api.events(task)])
    assert console.stack.query("SELECT 1 FROM checkpoints WHERE thread_id = %s", [thread]) == []
    subjects = "SELECT action FROM console_auditentry WHERE subject_id IN (%s, %s) ORDER BY id"
    assert console.stack.query(subjects, [thread, run["task_id"]]) == [
        ("task.submitted",),
        ("thread.deleted",),
    ]
    with console.client_of("admin") as other, pytest.raises(ConflictError):
        other.threads.create(thread_id=thread)


def test_an_end_user_cannot_delete_the_record_of_what_was_approved(console, model):
    (order, prompt), api = refund_script(model), console.stack.api("admin")
    api.set_level("L2", "chat")
    with console.client(**{"X-AgentOps-User": (user := uuid4().hex)}) as client:
        run = client.runs.create(thread := new_thread(client), "chat", input=says(prompt))
        api.decide(api.pending(run["task_id"])[0], "approve")
        client.runs.join(thread, run["run_id"])

        client.threads.delete(thread)

    log = api.get("audit/export/").text
    assert (order in log, prompt in log) == (True, False)
    assert any("thread.deleted" in line and user in line for line in log.splitlines())
    assert "A client has deleted the thread" in api.post(f"tasks/{run['task_id']}/replay/").text


def test_deleting_a_busy_thread_stops_its_run_first(console, client, tmp_path):
    run = start_held(client, thread := new_thread(client), tmp_path / "go", label := uuid4().hex)

    client.threads.delete(thread)

    with pytest.raises(NotFoundError):
        client.runs.get(thread, run["run_id"])
    api = console.stack.api()
    wait_for(lambda: label not in str(api.task(run["task_id"])), what="the content to go")
    assert api.task(run["task_id"])["stop_reason"] == "interrupted"
    assert console.stack.query("SELECT 1 FROM checkpoints WHERE thread_id = %s", [thread]) == []


def test_a_stream_of_a_run_ends_when_its_thread_is_deleted(client, tmp_path):
    run = start_held(client, thread := new_thread(client), tmp_path / "go", uuid4().hex)
    parts = client.runs.join_stream(thread, run["run_id"])
    assert next(parts).event == "metadata"

    client.threads.delete(thread)

    *_, last = parts
    assert (last.event, last.data["error"]) == ("error", "NotFound")


def test_erasing_an_end_user_takes_their_threads_assistants_and_crons(console):
    with console.client(**{"X-AgentOps-User": (user := uuid4().hex)}) as client:
        client.runs.wait(thread := new_thread(client), "steps", input={"log": []})
        copy = client.threads.copy(thread)["thread_id"]
        client.assistants.create("steps", name=user)
        client.crons.create("steps", schedule="0 3 * * *", input={})

        assert console.stack.api("admin").post("erasures/", json={"user": user}).is_success

        wait_for(lambda: not client.assistants.count(name=user), what="the erasure")
        assert (client.threads.count(), client.crons.count()) == (0, 0)
    assert console.stack.query("SELECT 1 FROM checkpoints WHERE thread_id = %s", [copy]) == []
