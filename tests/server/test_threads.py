from uuid import uuid4

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.server.scenarios import new_thread, says, start_held, texts

WHOLE = ["a", "first plain", "second"]


def finished_thread(client, **options):
    client.runs.wait(thread := new_thread(client, **options), "steps", input={"log": ["a"]})
    return thread


def test_a_thread_has_the_callers_id_and_metadata(client):
    made = client.threads.create(thread_id=(id := str(uuid4())), metadata={"a": 1})

    assert (made["thread_id"], made["metadata"], made["status"], made["values"]) == (
        id,
        {"a": 1},
        "idle",
        None,
    )
    assert client.threads.get_state(id)["values"] == {}
    assert client.threads.get_history(id) == []
    assert client.threads.update(id, metadata={"b": 2})["metadata"] == {"a": 1, "b": 2}
    assert client.threads.create(thread_id=id, if_exists="do_nothing")["metadata"] == {"a": 1, "b": 2}
    with pytest.raises(ConflictError):
        client.threads.create(thread_id=id)


def test_a_missing_or_malformed_id_is_refused(client):
    with pytest.raises(NotFoundError):
        client.threads.get(str(uuid4()))
    with pytest.raises(UnprocessableEntityError, match="UUID"):
        client.threads.get("mine")


def test_threads_are_found_by_metadata_status_and_values(client):
    def ids(**filters):
        found = client.threads.search(metadata=label | filters.pop("metadata", {}), **filters)
        return [each["thread_id"] for each in found]

    label = {"team": uuid4().hex}
    done = finished_thread(client, metadata=label | {"user": {"plan": "free", "seats": 2}})
    client.runs.wait(asking := new_thread(client, metadata=label), "asks", input={"log": [], "until": "."})

    assert ids(sort_by="created_at", sort_order="asc") == [done, asking]
    assert ids(metadata={"graph_id": "steps"}) == ids(metadata={"user": {"seats": 2}}) == [done]
    assert ids(status="interrupted") == ids(values={"until": "."}) == ids(ids=[asking]) == [asking]
    assert client.threads.count(metadata=label, status="idle") == 1
    (listed,) = client.threads.search(ids=[done], select=["thread_id"], extract={"last": "values.log[-1]"})
    assert listed == {"thread_id": done, "extracted": {"last": "second"}}


def test_the_history_has_a_state_for_each_step(client):
    thread = finished_thread(client)

    history = client.threads.get_history(thread)

    assert [state["next"] for state in history] == [[], ["second"], ["first"], ["__start__"]]
    assert [state["metadata"]["step"] for state in history] == [2, 1, 0, -1]
    assert history[0]["values"] == client.threads.get(thread)["values"] == {"log": WHOLE}
    assert history[0]["parent_checkpoint"] == history[1]["checkpoint"]
    assert history[0]["metadata"]["run_id"] == client.runs.list(thread)[0]["run_id"]
    assert history[1]["tasks"][0]["result"] == {"log": ["second"]}
    at = history[1]["checkpoint"]
    assert client.threads.get_state(thread, at)["values"] == {"log": WHOLE[:2]}
    assert client.threads.get_state(thread, checkpoint_id=at["checkpoint_id"])["next"] == ["second"]
    earlier = client.threads.get_history(thread, before={"configurable": at}, limit=1)
    assert [state["next"] for state in earlier] == [["first"]]
    assert len(client.threads.get_history(thread, metadata={"source": "input"})) == 1


def test_an_update_passes_the_reducers_and_decides_what_runs_next(client):
    thread = finished_thread(client)

    written = client.threads.update_state(thread, {"log": ["mine"]}, as_node="first")

    state = client.threads.get_state(thread)
    assert (state["checkpoint"], state["next"]) == (written["checkpoint"], ["second"])
    assert client.threads.get(thread)["values"] == {"log": [*WHOLE, "mine"]}
    assert client.runs.wait(thread, "steps") == {"log": [*WHOLE, "mine", "second"]}


def test_a_thread_can_begin_with_a_state(client):
    steps = [{"updates": [{"values": {"log": ["seeded"]}, "as_node": "second"}]}]
    thread = new_thread(client, graph_id="steps", supersteps=steps)

    assert client.runs.wait(thread, "steps", input={"log": ["a"]}) == {"log": ["seeded", *WHOLE]}


def test_a_busy_thread_takes_no_update(client, tmp_path):
    run = start_held(client, thread := new_thread(client), tmp_path / "go")

    assert client.threads.get(thread)["status"] == "busy"
    with pytest.raises(ConflictError):
        client.threads.update_state(thread, {"log": ["mine"]})
    (tmp_path / "go").touch()
    assert client.runs.join(thread, run["run_id"])["log"] == ["held", "first plain", "second"]


def test_a_copy_goes_its_own_way(client):
    thread = finished_thread(client, metadata={"a": 1})

    copy = client.threads.copy(thread)

    assert copy["metadata"]["a"] == 1
    assert len(client.threads.get_history(copy["thread_id"])) == 4
    assert client.runs.wait(copy["thread_id"], "steps", input={"log": ["a"]}) == {"log": WHOLE * 2}
    assert client.threads.get_state(thread)["values"] == {"log": WHOLE}


def test_a_deleted_thread_is_gone_and_leaves_its_id_free(client):
    thread = finished_thread(client)

    client.threads.delete(thread)

    with pytest.raises(NotFoundError):
        client.threads.get(thread)
    client.threads.create(thread_id=thread)
    assert client.runs.list(thread) == []
    assert client.runs.wait(thread, "steps", input={"log": ["a"]}) == {"log": WHOLE}
    assert client.threads.prune([thread])["pruned_count"] == 1


def test_a_conversation_is_brought_over_as_its_last_values_and_goes_on(client, model):
    client.runs.wait(old := new_thread(client), "chat", input=says(prompt := model.script("One.", "Two.")))
    update = {"values": client.threads.get(old)["values"], "as_node": "model"}

    new = new_thread(client, graph_id="chat", supersteps=[{"updates": [update]}])

    assert client.threads.get_state(new)["next"] == []
    assert texts(client.runs.wait(new, "chat", input=says("More."))) == [prompt, "One.", "More.", "Two."]
