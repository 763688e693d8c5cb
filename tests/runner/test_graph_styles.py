"""A graph is governed however it is written."""

import pytest

from tests.harness.model import call
from tests.runner.graph_styles import STYLES


@pytest.mark.parametrize("style", STYLES)
def test_only_the_risky_call_asks_and_each_call_is_made_once(either, style):
    key = either.key
    task = either.start(
        style, call("lookup", key=key), [call("note", key=key), call("refund", key=key, amount=9)], "Done."
    )
    (approval,) = either.api.pending(task)
    assert (approval["kind"], approval["tool"], approval["args"]) == (
        "action",
        "refund",
        {"key": key, "amount": 9},
    )
    assert either.done() == ["lookup", "note"]

    either.decide(task)
    assert either.answer(task) == "Done."
    assert either.done() == ["lookup", "note", "refund"]
    assert either.told() == [f"found {key}", "noted", "refunded 9"]
    usage = either.api.task(task)["usage"]
    assert (len(either.requests()), usage["model_calls"], usage["tool_calls"]) == (3, 3, 3)
    assert (usage["input_tokens"], usage["output_tokens"]) == (30, 15)


@pytest.mark.parametrize("style", STYLES)
def test_tools_are_listed_before_any_task_has_run(embedded, style):
    sql = "SELECT r.name FROM console_toolrule r JOIN console_agent a ON a.id = r.agent_id WHERE a.name = %s"
    assert {("wipe",), ("unclassed",)} <= set(embedded.query(sql, [style]))


def test_sub_agents_side_by_side_each_get_their_own_approval_and_result(either):
    key, model = either.key, either.model
    jobs = [model.script(call("refund", key=key, amount=n), f"paid {n}") for n in (1, 2)]
    quick = model.script(call("note", key=key), "noted it")
    task = either.start("supervisor", [call("delegate", job=job) for job in (quick, *jobs)], "All done.")
    # The jobs' markers are in the supervisor's later prompts, where they would pick the wrong script.
    for approval in either.api.pending(task, 2):
        either.api.decide(approval, "approve")
    either.api.until(task, "succeeded")
    assert sorted(either.amounts()) == [1, 2]
    assert either.done().count("note") == 1
    results = {each["result"] for each in either.events(task, "tool.finished") if each["tool"] == "delegate"}
    assert results == {"noted it", "paid 1", "paid 2"}
    last = model.requests(jobs[-1])[-1]["messages"]
    assert [message["content"] for message in last if message["role"] == "tool"] == [
        "noted it",
        "paid 1",
        "paid 2",
    ]


def test_a_sub_agent_with_a_memory_of_its_own_keeps_it(scene):
    def ask(job):
        return lambda body: call("consult", job=job)

    inner = scene.model.script("first answer", "ok", "second answer", "ok")
    first = scene.start("remembering", ask(inner))
    scene.answer(first)
    second = scene.start("remembering", ask(f"again {inner}"), thread=first["thread"])
    scene.answer(second)
    colleagues_prompt = scene.model.requests(inner)[2]["messages"]
    assert [message["content"] for message in colleagues_prompt] == [inner, "first answer", f"again {inner}"]


def test_injected_arguments_are_not_shown_and_survive_an_edit(scene):
    task = scene.start("agent", call("stateful_refund", key=scene.key, amount=9), "Done.")
    approval = scene.decide(task, "edit", args={"key": scene.key, "amount": 3})
    scene.answer(task)
    assert approval["args"] == {"key": scene.key, "amount": 9}
    assert [(each["amount"], each["messages"]) for each in scene.effects()] == [(3, 2)]


def test_a_graph_that_fails_to_import_is_listed_with_its_error_and_takes_no_task(scene):
    response = scene.api.post("tasks/", json={"agent": "broken", "input": "hello"})
    assert response.status_code == 400
    assert "a_package_that_is_not_installed" in response.json()["detail"]


def test_a_typed_input_is_checked_and_run(scene):
    for bad, cause in [({"a": 1}, "“b” is missing"), ({"a": 1, "b": "x"}, "“b” must be"), ("text", "a, b")]:
        response = scene.api.post("tasks/", json={"agent": "typed", "input": bad})
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text
    task = scene.api.until(scene.api.submit("typed", {"a": 1, "b": 2}), "succeeded")
    assert task["output"]["total"] == 3
