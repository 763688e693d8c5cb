import pytest

from tests.server.scenarios import data_of, new_thread, refund_script, says, texts

START = {"log": ["a"]}
BEFORE = ["a", "first plain"]


def interrupted_thread(client, graph="asks"):
    client.runs.wait(thread := new_thread(client), graph, input=START)
    return thread


def test_an_interrupt_ends_the_run_and_an_answer_resumes_it_once(client):
    parts = [*client.runs.stream(thread := new_thread(client), "asks", input=START, stream_mode=["updates"])]

    (asked,) = data_of(parts, "updates")[-1]["__interrupt__"]
    shown = {"id": asked["id"], "value": "Which colour?"}
    state, listed = client.threads.get_state(thread), client.threads.get(thread)
    assert (state["next"], state["interrupts"], state["tasks"][0]["interrupts"]) == (
        ["ask"],
        [shown],
        [shown],
    )
    assert (listed["status"], listed["interrupts"]) == ("interrupted", {state["tasks"][0]["id"]: [shown]})
    for answer in ("red", "blue"):
        assert client.runs.wait(thread, "asks", command={"resume": answer}) == {
            "log": [*BEFORE, "red", "second"]
        }
    runs = client.runs.list(thread)
    assert ([run["status"] for run in runs], len({run["run_id"] for run in runs})) == (["success"] * 3, 3)
    assert (client.threads.get(thread)["status"], client.threads.get(thread)["interrupts"]) == ("idle", {})


def test_a_subgraphs_interrupt_shows_its_state(client):
    thread = interrupted_thread(client, "nested")

    (task,) = client.threads.get_state(thread, subgraphs=True)["tasks"]

    assert (task["name"], task["state"]["next"]) == ("inner", ["ask"])
    assert task["interrupts"][0]["value"] == task["state"]["interrupts"][0]["value"] == "Which colour?"
    assert client.runs.wait(thread, "nested", command={"resume": False})["log"][-2:] == [False, "second"]


def test_parallel_interrupts_are_answered_by_their_ids(client):
    result = client.runs.wait(thread := new_thread(client), "asks_both", input=START)
    ids = {each["value"]: each["id"] for each in result["__interrupt__"]}

    half = client.runs.wait(thread, "asks_both", command={"resume": {ids["Which colour?"]: "red"}})
    whole = client.runs.wait(thread, "asks_both", command={"resume": {ids["Which size?"]: "small"}})

    assert [each["value"] for each in half["__interrupt__"]] == ["Which size?"]
    assert whole == {"log": ["a", "red", "small"]}


def test_an_answer_can_come_with_an_update(client):
    thread = interrupted_thread(client)

    result = client.runs.wait(thread, "asks", command={"resume": "red", "update": {"log": ["mine"]}})

    assert result == {"log": [*BEFORE, "mine", "red", "second"]}


def test_an_answer_can_follow_an_update_of_the_state(client):
    client.threads.update_state(thread := interrupted_thread(client), {"log": ["mine"]})

    assert client.runs.wait(thread, "asks", command={"resume": "red"}) == {
        "log": [*BEFORE, "mine", "red", "second"]
    }


def test_a_copy_of_an_interrupted_thread_takes_its_own_answer(client):
    copy = client.threads.copy(thread := interrupted_thread(client))["thread_id"]

    assert client.runs.wait(copy, "asks", command={"resume": "blue"})["log"][2] == "blue"
    assert client.runs.wait(thread, "asks", command={"resume": "red"})["log"][2] == "red"


def test_new_input_takes_the_place_of_an_answer(client):
    client.runs.wait(thread := interrupted_thread(client), "asks", input={"log": ["b"]})

    result = client.runs.wait(thread, "asks", command={"resume": "red"})

    assert result == {"log": [*BEFORE, "b", "first plain", "red", "second"]}


def test_a_run_that_was_queued_behind_an_interrupt_goes_ahead(client):
    client.runs.create(thread := new_thread(client), "asks", input=START, after_seconds=1)

    client.runs.wait(thread, "asks", input={"log": ["b"]}, after_seconds=2)

    assert client.threads.get_state(thread)["values"] == {"log": [*BEFORE, "b", "first plain"]}


def test_an_interrupt_is_dismissed_as_agent_inbox_does(client):
    client.threads.update_state(thread := interrupted_thread(client), None, as_node="__end__")

    assert (client.threads.get(thread)["status"], client.threads.get_state(thread)["next"]) == ("idle", [])


@pytest.mark.parametrize("stop", [{"interrupt_before": ["second"]}, {"interrupt_after": ["first"]}])
@pytest.mark.parametrize("edits", [[], ["mine"]])
def test_a_run_stops_at_its_own_breakpoint(client, stop, edits):
    parts = [
        *client.runs.stream(thread := new_thread(client), "steps", input=START, stream_mode="updates", **stop)
    ]

    assert data_of(parts, "updates") == [{"first": {"log": ["first plain"]}}, {"__interrupt__": []}]
    assert (client.threads.get(thread)["status"], client.threads.get_state(thread)["next"]) == (
        "interrupted",
        ["second"],
    )
    if edits:
        client.threads.update_state(thread, {"log": edits})
    again = stop if "interrupt_before" in stop else {}
    assert client.runs.wait(thread, "steps", **again) == {"log": [*BEFORE, *edits, "second"]}


@pytest.mark.parametrize("decision", ["approve", "edit", "reject"])
def test_the_middlewares_question_is_answered(server, client, model, decision):
    order, prompt = refund_script(model)
    (asked,) = client.runs.wait(thread := new_thread(client), "careful", input=says(prompt))["__interrupt__"]
    assert asked["value"]["action_requests"][0]["args"] == {"order": order}
    more = {
        "edit": {"edited_action": {"name": "refund", "args": {"order": f"{order}-b"}}},
        "reject": {"message": "Not today."},
    }

    answer = {"decisions": [{"type": decision, **more.get(decision, {})}]}
    result = client.runs.wait(thread, "careful", command={"resume": answer})

    assert (server.refunds(order), server.refunds(f"{order}-b")) == (
        decision == "approve",
        decision == "edit",
    )
    assert ("Not today." if decision == "reject" else f"Refunded {order}") in texts(result)[-1]


def test_an_entrypoint_is_interrupted_and_resumed(client):
    asked = client.runs.wait(thread := new_thread(client), "functional", input={"word": "sky"})

    assert [each["value"] for each in asked["__interrupt__"]] == ["Which colour?"]
    assert client.runs.wait(thread, "functional", command={"resume": "blue"}) == ["sky", "blue"]
