from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.harness import wait_for
from tests.server.scenarios import new_thread, read_until, says, start_held, texts, until_status

AFTER = ["first plain", "second"]


def test_a_background_run_is_listed_and_joined(client):
    run = client.runs.create(thread := new_thread(client), "steps", input={"log": ["a"]}, metadata={"m": 1})

    assert (run["status"], run["thread_id"], run["metadata"]["m"]) == ("pending", thread, 1)
    assert client.runs.join(thread, run["run_id"]) == {"log": ["a", *AFTER]}
    until_status(client, run, "success")
    (listed,) = client.runs.list(thread, status="success")
    assert (listed["run_id"], listed["kwargs"]["input"]) == (run["run_id"], {"log": ["a"]})
    client.runs.delete(thread, run["run_id"])
    with pytest.raises(NotFoundError):
        client.runs.get(thread, run["run_id"])


def test_a_stateless_run_leaves_no_thread_unless_it_is_kept(client):
    label = {"team": uuid4().hex}

    assert client.runs.wait(None, "steps", input={"log": [], "unknown": 1}, metadata=label) == {"log": AFTER}
    wait_for(lambda: not client.threads.search(metadata=label), what="the thread to go")
    client.runs.wait(None, "steps", input={"log": []}, metadata=label, on_completion="keep")
    assert len(client.threads.search(metadata=label)) == 1


def test_a_batch_starts_each_run(client):
    runs = client.runs.create_batch([{"assistant_id": "steps", "input": {"log": [n]}} for n in "ab"])

    assert [run["kwargs"]["input"] for run in runs] == [{"log": ["a"]}, {"log": ["b"]}]


def test_a_run_needs_its_thread_and_its_assistant(client):
    missing = str(uuid4())

    with pytest.raises(NotFoundError):
        client.runs.create(missing, "steps", input={"log": []})
    with pytest.raises(UnprocessableEntityError, match="steps"):
        client.runs.create(None, "missing", input={})
    assert client.runs.wait(missing, "steps", input={"log": []}, if_not_exists="create") == {"log": AFTER}


def test_an_error_reaches_the_client_and_marks_the_thread(client):
    thread, error = new_thread(client), {"error": "ValueError", "message": "It was told to fail."}

    assert client.runs.wait(thread, "steps", input={"log": ["fail"]}, raise_error=False) == {
        "__error__": error
    }
    *_, last = client.runs.stream(thread, "steps", input={"log": []})

    assert (last.event, last.data) == ("error", error)
    assert [run["status"] for run in client.runs.list(thread)] == ["error", "error"]
    assert client.threads.get(thread)["status"] == "error"
    assert client.threads.get_state(thread)["next"] == ["second"]


def test_a_command_updates_the_state_and_names_the_next_node(client):
    client.runs.wait(thread := new_thread(client), "steps", input={"log": []})

    result = client.runs.wait(thread, "steps", command={"update": {"log": ["mine"]}, "goto": "second"})
    sent = client.runs.wait(thread, "steps", command={"goto": {"node": "second", "input": {"log": ["x"]}}})

    assert result == {"log": [*AFTER, "mine", "second"]}
    assert sent == {"log": [*AFTER, "mine", "second", "second"]}


def test_a_message_is_edited_and_a_reply_regenerated_from_a_checkpoint(client, model):
    prompt, thread = model.script("One", "Two", "Three", "Four"), new_thread(client)
    client.runs.wait(thread, "chat", input=says(prompt))
    after_first = client.threads.get_state(thread)["checkpoint"]
    client.runs.wait(thread, "chat", input=says("More"), checkpoint=after_first)

    edited = client.runs.wait(thread, "chat", input=says("Less"), checkpoint=after_first)
    before_reply = client.threads.get_state(thread)["parent_checkpoint"]
    again = client.runs.wait(thread, "chat", checkpoint=before_reply)

    assert texts(edited) == [prompt, "One", "Less", "Three"]
    assert (
        texts(again) == texts(client.threads.get_state(thread)["values"]) == [prompt, "One", "Less", "Four"]
    )
    parents = [state["parent_checkpoint"] for state in client.threads.get_history(thread, limit=100)]
    assert parents.count(after_first) == 2


@pytest.mark.parametrize(
    ("strategy", "first_status", "log"),
    [
        ("enqueue", "success", ["held", *AFTER, "next", *AFTER]),
        ("interrupt", "interrupted", ["held", "first plain", "next", *AFTER]),
        ("rollback", None, ["next", *AFTER]),
    ],
)
def test_a_second_run_follows_its_multitask_strategy(client, tmp_path, strategy, first_status, log):
    first = start_held(client, thread := new_thread(client), tmp_path / "go")
    with pytest.raises(ConflictError):
        client.runs.create(thread, "steps", input={"log": ["no"]}, multitask_strategy="reject")

    second = client.runs.create(
        thread, "steps", input={"log": ["next"], "until": ""}, multitask_strategy=strategy
    )
    if strategy == "enqueue":
        (tmp_path / "go").touch()

    assert client.runs.join(thread, second["run_id"])["log"] == log
    assert {run["run_id"]: run["status"] for run in client.runs.list(thread)}.get(
        first["run_id"]
    ) == first_status


def test_a_cancelled_run_keeps_its_steps_and_the_next_goes_on_from_them(client, tmp_path):
    run = start_held(client, thread := new_thread(client), tmp_path / "go")

    client.runs.cancel(thread, run["run_id"], wait=True)

    until_status(client, run, "interrupted")
    with pytest.raises(NotFoundError):
        client.runs.cancel(thread, run["run_id"])
    (tmp_path / "go").touch()
    assert client.runs.wait(thread, "steps")["log"] == ["held", *AFTER]


def test_a_delayed_run_stays_pending_and_can_be_cancelled(client):
    run = client.runs.create(thread := new_thread(client), "steps", input={"log": []}, after_seconds=3600)
    client.runs.wait(None, "steps", input={"log": []})  # So a run that was due would have had its turn.

    assert client.runs.get(thread, run["run_id"])["status"] == "pending"
    client.runs.cancel_many(thread_id=thread, run_ids=[run["run_id"]])
    until_status(client, run, "interrupted")


@pytest.mark.parametrize(("on_disconnect", "status"), [("cancel", "interrupted"), ("continue", "success")])
def test_a_client_that_leaves_chooses_what_becomes_of_its_run(
    server, client, tmp_path, on_disconnect, status
):
    thread, held = new_thread(client), {"log": [], "until": str(tmp_path / "go")}
    with server.client() as leaving:
        parts = leaving.runs.stream(thread, "steps", input=held, on_disconnect=on_disconnect)
        read_until(parts, lambda part: part.data.get("log") == ["first plain"])
        parts.close()
    if on_disconnect == "continue":
        (tmp_path / "go").touch()

    until_status(client, client.runs.list(thread)[0], status)


def test_a_remote_graph_is_invoked_streamed_and_read(client):
    remote, config = RemoteGraph("steps", sync_client=client), {"configurable": {"thread_id": str(uuid4())}}

    assert remote.invoke({"log": []}, config) == {"log": AFTER}
    assert [*remote.stream({"log": []}, config, stream_mode="updates")] == [
        {"first": {"log": ["first plain"]}},
        {"second": {"log": ["second"]}},
    ]
    assert remote.get_state(config).values == {"log": AFTER * 2}
    assert len([*remote.get_state_history(config)]) == 8
    assert "second" in remote.get_graph().nodes


def test_the_store_is_the_one_that_graphs_use(server):
    with server.client(**{"X-AgentOps-User": uuid4().hex}) as client:
        store, folder = client.store, uuid4().hex
        store.put_item([folder, "a"], "one", {"n": 1})
        store.put_item([folder, "b"], "two", {"n": 2})
        store.put_item(["notes"], folder, {"text": "by the client"})

        assert store.get_item([folder, "a"], "one")["value"] == {"n": 1}
        assert [item["key"] for item in store.search_items([folder], filter={"n": 2})["items"]] == ["two"]
        assert store.list_namespaces(prefix=[folder]) == {"namespaces": [[folder, "a"], [folder, "b"]]}
        assert folder in client.runs.wait(None, "notes", input={"log": ["hello"]})["log"][1]
        assert store.get_item(["notes"], "by the graph")["value"] == {"text": "hello"}
        store.delete_item([folder, "a"], "one")
        assert store.get_item([folder, "a"], "one") is None


def test_a_cron_is_made_found_changed_and_deleted(client):
    label, thread = {"team": uuid4().hex}, new_thread(client)
    cron = client.crons.create("steps", schedule="0 3 * * *", input={"log": []}, metadata=label)
    other = client.crons.create_for_thread(thread, "steps", schedule="0 4 * * *", input={"log": []})

    due = datetime.fromisoformat(cron["next_run_date"])
    assert (due.hour, due.utcoffset(), cron["payload"]["input"]) == (3, timedelta(0), {"log": []})
    assert [each["cron_id"] for each in client.crons.search(metadata=label)] == [cron["cron_id"]]
    assert client.crons.count(thread_id=thread) == 1
    changed = client.crons.update(cron["cron_id"], schedule="0 5 * * *", enabled=False)
    assert (changed["schedule"], changed["enabled"], changed["metadata"]) == ("0 5 * * *", False, label)
    with pytest.raises(UnprocessableEntityError):
        client.crons.create("steps", schedule="often", input={})
    for each in (cron, other):
        client.crons.delete(each["cron_id"])
    assert client.crons.search(metadata=label) == []
