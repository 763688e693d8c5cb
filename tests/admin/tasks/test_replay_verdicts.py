"""A replay's banner and its comparison with the original say the same, however the original ended."""

import threading

import pytest
from playwright.sync_api import expect

from tests.harness import wait_for
from tests.harness.model import Failure, Reply, call

pytestmark = pytest.mark.slow


def provider_error(scene):
    return scene.api.until(scene.start("agent", call("lookup", key=scene.key), Failure(401)), "failed")


def retried_provider_error(scene):
    return scene.api.until(scene.start("retries_model", Failure(400)), "failed")


def own_error(scene):
    return scene.api.until(scene.start("exits"), "failed")


def over_budget(scene):
    with scene.setting("agent", "agent", budget_model_calls=1):
        return scene.api.until(scene.start("agent", call("lookup", key=scene.key)), "failed")


def out_of_steps(scene):
    with scene.setting("agent", "endless", budget_steps=3):
        return scene.api.until(scene.start("endless"), "failed")


def rejected_question(scene):
    scene.decide(task := scene.start("any_value"), "reject")
    return scene.api.until(task)


def rejected(scene):
    scene.decide(task := scene.start("acting_node"), "reject")
    return scene.api.until(task)


def still_waiting(scene):
    job = scene.model.script(call("refund", key=scene.key, amount=9))
    scene.api.pending(task := scene.start("supervisor", call("delegate", job=job)))
    return task


def cancelled_while_waiting(scene):
    scene.api.post(f"tasks/{(task := still_waiting(scene))['id']}/cancel/")
    return task


def cancelled_in_a_model_call(scene):
    task = scene.start("agent", call("lookup", key=scene.key), Reply("Late.", hold=threading.Event()))
    wait_for(lambda: len(scene.requests()) == 2, what="the second model call")
    scene.api.post(f"tasks/{task['id']}/cancel/")
    scene.wait_for_no_lease("cancelled")
    return task


def verdicts(page, task, replay):
    page.goto(f"/admin/tasks/{replay['id']}/")
    banner = page.locator("#first-difference").inner_text()
    page.goto(f"/admin/tasks/{task['id']}/compare/{replay['id']}/")
    return banner, page.locator("#verdict p").first.inner_text()


@pytest.mark.parametrize(
    "original",
    [
        *(
            provider_error,
            retried_provider_error,
            own_error,
            over_budget,
            out_of_steps,
            rejected,
            rejected_question,
        ),
        *(still_waiting, cancelled_while_waiting, cancelled_in_a_model_call),
    ],
)
def test_unchanged_code_matches_as_far_as_the_original_went(scene, sign_in, original):
    task = original(scene)
    replay = scene.api.until(scene.api.replay(task))
    assert verdicts(sign_in(scene.stack, "operator"), task, replay) == (
        "It matches the original, as far as that went.",
        "No step differs. The replay went as far as the original did.",
    )
    assert scene.api.get(f"tasks/{task['id']}/compare/{replay['id']}/").json()["first_difference"] is None
    scene.api.post(f"tasks/{task['id']}/cancel/")


def test_a_replay_that_gets_past_the_originals_error_does_not_match(scene, sign_in):
    task = scene.start("changing")
    scene.answer(task)
    # As if the last node had raised an error that today's code does not.
    (last, *_) = [each["seq"] for each in scene.api.events(task) if each["kind"] == "node.finished"][::-1]
    key = task["id"].replace("-", "")
    scene.stack.query(
        "UPDATE console_event SET kind = 'node.failed' WHERE task_id = %s AND seq = %s", [key, last]
    )
    scene.stack.query("UPDATE console_task SET status = 'failed', stop_reason = 'error' WHERE id = %s", [key])
    replay = scene.api.until(scene.api.replay(task), "succeeded")
    page = sign_in(scene.stack, "operator")
    for said in verdicts(page, task, replay):
        assert "“usual” differs in its outcome" in said
    expect(page.locator("#verdict")).to_contain_text("They ended in different ways.")
