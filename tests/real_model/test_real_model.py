"""Opt-in: set REAL_MODEL_URL to an OpenAI-compatible server, and REAL_MODEL_NAME to its model."""

import itertools
import json
import os

import pytest
from playwright.sync_api import expect

from tests.harness import ROOT, wait_for
from tests.harness.scene import Scene
from tests.harness.stack import Stack

pytestmark = [
    pytest.mark.skipif(
        "REAL_MODEL_URL" not in os.environ, reason="Opt-in: set REAL_MODEL_URL and REAL_MODEL_NAME."
    ),
    pytest.mark.timeout(600),
]


def after_examples(request):
    """A very small model writes a well-formed call only after it has seen a few."""
    messages = []
    for order in (311, 542, 786, 920):
        call = {"id": f"example{order}", "name": "refund", "args": {"order_id": order}}
        messages += [
            {"role": "user", "content": f"Refund order {order}"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": f"Order {order} is refunded.", "tool_call_id": call["id"]},
        ]
    return {"messages": [*messages, {"role": "user", "content": request}]}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    env = {
        "AGENTOPS_GRAPHS": ROOT / "examples/refund_desk/langgraph.json",
        "OPENAI_BASE_URL": os.environ["REAL_MODEL_URL"],
        "OPENAI_MODEL": os.environ["REAL_MODEL_NAME"],
        "OPENAI_API_KEY": os.environ.get("REAL_MODEL_KEY", "none"),
        "REFUNDS_FILE": folder / "effects.jsonl",
    }
    with Stack(folder, env=env) as stack:
        yield stack


def test_text_streams_into_the_panel(desk, sign_in):
    api, page, frames = desk.api(), sign_in(desk, "operator"), []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda text: frames.append(json.loads(text)))
    )
    api.set_level("L1")
    task = api.submit("refund_desk", "Describe your shop in a few sentences.")
    api.set_level("L3")
    page.goto(f"{desk.url}/admin/tasks/{task['id']}/")
    api.post(f"tasks/{task['id']}/hand-back/")
    answer = api.until(task, "succeeded")["answer"]
    expect(page.locator("body")).to_contain_text(answer[:20])
    streamed = "".join(frame["data"]["text"] for frame in frames if frame["kind"] == "delta")
    print(f"Streamed {len(streamed)} of {len(answer)} characters: {answer}")
    assert streamed
    assert streamed in answer


def test_the_models_own_refund_call_waits_for_a_person_and_runs_once(desk):
    api = desk.api()
    task = api.submit("refund_desk", after_examples("Refund order 1002"))
    (approval,) = api.pending(task)
    assert (approval["tool"], desk.effects()) == ("refund", [])
    api.decide(approval, "approve")

    def ended():
        for later in api.all("approvals/", task=task["id"], status="pending"):
            api.decide(later, "reject")
        return (now := api.task(task))["status"] in ("succeeded", "failed") and now

    task = wait_for(ended, timeout=300)
    print(approval["args"], {key: task[key] for key in ("status", "stop_reason", "answer", "usage")})
    assert desk.effects() == [approval["args"]["order_id"]]
    assert task["stop_reason"] in (None, "loop_detected", "budget_exceeded")


def in_a_rut(request):
    """A conversation whose calls have repeated, which a small model carries on by itself."""
    messages = [{"role": "user", "content": request}]
    for number in range(4):
        asked = {"id": f"rut{number}", "name": "refund", "args": {"order_id": 1002}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": asked["id"], "content": "Order 1002 is refunded."})
    return {"messages": messages}


def test_a_model_that_loops_is_stopped(desk):
    scene, before = Scene(desk, None), len(desk.effects())
    with (
        scene.setting("toolrule", "refund", risk="write"),
        scene.setting("agent", "refund_desk", budget_model_calls=8, silence_timeout=120),
    ):
        task = scene.api.submit("refund_desk", in_a_rut("Refund order 1002"))
        task = scene.api.until(task, timeout=500)
    refunds = desk.effects()[before:]
    print(refunds, scene.events(task, "limit.applied"), task["stop_detail"] or task["answer"], task["usage"])
    if task["status"] == "succeeded":
        pytest.skip("This model did not loop.")
    assert task["stop_reason"] in ("loop_detected", "budget_exceeded")
    assert task["usage"]["model_calls"] <= 8
    assert all(len(list(same)) <= 3 for _, same in itertools.groupby(refunds))
    assert not any(event["estimated"] for event in scene.events(task, "model.finished"))
