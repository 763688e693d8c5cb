"""A thread that goes back never repeats an action unasked. `refund` is a write, which at L3 asks nobody."""

import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Reply, call
from tests.server.scenarios import new_thread, refund_script, says, texts, until_status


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


def checkpoint_before(client, thread, node):
    history = client.threads.get_history(thread, limit=100)
    return next(state["checkpoint"] for state in reversed(history) if state["next"] == [node])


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
