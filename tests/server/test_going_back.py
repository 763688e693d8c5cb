"""A thread that goes back never repeats an action unasked. `refund` is a write, which at L3 asks nobody."""

import threading
from uuid import uuid4

import pytest
from langgraph_sdk.errors import BadRequestError

from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.server.scenarios import checkpoint_before, new_thread, refund_script, says, texts, until_status


@pytest.fixture
def client(console):
    with console.client() as connected:
        yield connected


def assert_asks_first(console, client, run, order):
    api = console.stack.api()
    (approval,) = api.pending(run["task_id"])
    assert "gone back" in approval["reason"]
    assert "This very action was already performed" in approval["reason"]
    assert console.refunds(order) == 1
    api.decide(approval, "approve")
    until_status(client, run, "success")
    assert console.refunds(order) == 2


@pytest.mark.parametrize("node", ["model", "tools"])
@pytest.mark.parametrize("in_a_copy", [False, True])
def test_running_again_from_a_checkpoint_asks(console, client, model, node, in_a_copy):
    order, prompt = refund_script(model)
    client.runs.wait(thread := new_thread(client), "chat", input=says(prompt))
    thread = client.threads.copy(thread)["thread_id"] if in_a_copy else thread

    run = client.runs.create(thread, "chat", checkpoint=checkpoint_before(client, thread, node))

    assert_asks_first(console, client, run, order)
    api = console.stack.api()
    assert api.until(api.replay(run["task_id"]), "succeeded")["answer"] == f"Done: Refunded {order}."


def test_an_edited_message_asks(console, client, model):
    order, prompt = refund_script(model)
    client.runs.wait(thread := new_thread(client), "chat", input=says(prompt))

    start = checkpoint_before(client, thread, "__start__")
    run = client.runs.create(thread, "chat", input=says(f"Please: {prompt}"), checkpoint=start)

    assert_asks_first(console, client, run, order)


def test_a_state_that_is_updated_at_an_earlier_checkpoint_asks(console, client, model):
    order, prompt = refund_script(model)
    client.runs.wait(thread := new_thread(client), "chat", input=says(prompt))

    client.threads.update_state(thread, says("Go on."), checkpoint=checkpoint_before(client, thread, "model"))

    assert_asks_first(console, client, client.runs.create(thread, "chat"), order)


def test_a_run_after_a_rollback_asks(console, client, model):
    order, _ = refund_script(model)
    prompt = model.script(
        call("refund", order=order),
        Reply("Late.", hold=threading.Event()),
        call("refund", order=order),
        "Done.",
    )
    client.runs.create(thread := new_thread(client), "chat", input=says(prompt))
    wait_for(lambda: len(model.requests(prompt)) == 2, what="the refund's result")

    run = client.runs.create(thread, "chat", input=says(prompt), multitask_strategy="rollback")

    assert_asks_first(console, client, run, order)
    assert texts(client.threads.get_state(thread)["values"]) == [prompt, "", f"Refunded {order}.", "Done."]


def test_a_run_from_the_checkpoint_that_a_running_task_is_at_asks(console, client, tmp_path):
    thread, order = new_thread(client), uuid4().hex
    client.runs.create(thread, "pays", input={"log": [order, "fixed"], "until": str(tmp_path / "go")})
    wait_for(lambda: client.threads.get_state(thread)["next"] == ["second"], what="the second node")
    start = client.threads.get_state(thread)["checkpoint"]

    run = client.runs.create(thread, "pays", input={"log": []}, checkpoint=start)
    (tmp_path / "go").touch()

    assert_asks_first(console, client, run, order)


def test_a_failed_task_is_not_retried_from_a_state_that_lacks_its_action(console, client):
    run = client.runs.create(thread := new_thread(client), "pays", input={"log": [order := uuid4().hex]})
    until_status(client, run, "error")
    client.threads.update_state(
        thread, {"log": ["fixed"]}, checkpoint=checkpoint_before(client, thread, "pay")
    )

    refusal = console.stack.api().post(f"tasks/{run['task_id']}/retry/")

    assert (refusal.status_code, "changed its thread's state" in refusal.text) == (409, True)
    assert_asks_first(console, client, client.runs.create(thread, "pays"), order)


@pytest.mark.parametrize("where", ["in place", "in a pool"])
def test_an_update_of_the_state_performs_nothing_in_a_conditional_edge(client, receiver, where):
    thread, given = new_thread(client, graph_id="routed"), {"log": [f"{receiver.url}/paid", where]}

    with pytest.raises(BadRequestError, match="was not carried out"):
        client.threads.update_state(thread, given, as_node="first")

    assert receiver.received == []


def test_rolling_back_an_answer_opens_the_question_again(client, tmp_path):
    given = {"log": [], "until": str(tmp_path / "go")}
    asked = client.runs.wait(thread := new_thread(client), "asks", input=given)["__interrupt__"]
    run = client.runs.create(thread, "asks", command={"resume": "red"})
    wait_for(lambda: client.threads.get_state(thread)["next"] == ["second"], what="the answer to be taken")

    client.runs.cancel(thread, run["run_id"], action="rollback", wait=True)

    (tmp_path / "go").touch()
    assert client.threads.get(thread)["status"] == "interrupted"
    assert client.threads.get_state(thread)["interrupts"] == asked
    assert client.runs.wait(thread, "asks", command={"resume": "blue"})["log"][1:] == ["blue", "second"]


def test_a_rollback_does_not_undo_an_operators_rejection(console, client, model):
    prompt = model.script(call("refund", order="7"), Reply("Late.", hold=threading.Event()))
    asked = client.runs.create(thread := new_thread(client), "careful", input=says(prompt))
    until_status(client, asked, "success")
    api = console.stack.api()
    api.decide(api.pending(asked["task_id"])[0], "reject")
    wait_for(lambda: len(model.requests(prompt)) == 2, what="the model to be told")

    client.runs.cancel(thread, client.runs.list(thread)[0]["run_id"], action="rollback", wait=True)

    state = client.threads.get_state(thread)
    assert (state["interrupts"], "rejected" in texts(state["values"])[-1]) == ([], True)


def test_sub_agents_of_one_node_keep_their_names_from_run_to_run(client):
    calls = [{"name": "delegate", "args": {"request": word}, "id": word} for word in ("works", "asks")]
    thread, options = new_thread(client), {"stream_mode": "values", "stream_subgraphs": True}

    def names(**start):
        inner = (
            part
            for part in client.runs.stream(thread, "side_by_side", **start, **options)
            if "|" in part.event
        )
        return {texts(part.data)[0]: part.event.partition("|")[2] for part in inner}

    first = names(input={"messages": [{"type": "ai", "content": "", "tool_calls": calls}]})

    assert sorted(first.values()) == [min(first.values()), f"{min(first.values())}|1"]
    assert names(command={"resume": "Yes"}) == {"asks": first["asks"]}
    for word, name in first.items():
        (last,) = client.threads.get_history(thread, checkpoint={"checkpoint_ns": name}, limit=1)
        assert texts(last["values"])[0] == word


def test_a_next_turn_from_the_newest_checkpoint_asks_nobody(console, client, model):
    order, prompt = refund_script(model)
    client.runs.wait(thread := new_thread(client), "chat", input=says(prompt))

    client.runs.wait(
        thread, "chat", input=says("Again."), checkpoint=client.threads.get_state(thread)["checkpoint"]
    )

    assert console.refunds(order) == 2


def test_a_task_that_starts_with_a_command_is_replayed_with_it(console, client):
    client.runs.wait(thread := new_thread(client), "steps", input={"log": []})
    run = client.runs.create(thread, "steps", command={"update": {"log": ["mine"]}, "goto": "second"})
    api = console.stack.api()

    replay = api.until(api.replay(api.until(run["task_id"], "succeeded")), "succeeded")

    assert replay["output"] == {"log": ["first plain", "second", "mine", "second"]}
