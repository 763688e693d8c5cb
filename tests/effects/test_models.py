"""Model APIs that a graph calls directly, and the functions and provider-side tools that it offers."""

import json
import threading

import pytest

from tests.harness import wait_for
from tests.harness.model import Failure, Reply, call

SDKS = ["by_openai", "by_openai_stream", "by_anthropic", "by_gemini", "by_openai_embeddings"]
SHOP = {
    "type": "mcp",
    "server_label": "shop",
    "server_url": "https://shop.example/mcp",
    "require_approval": "never",
}
ANTHROPIC = {
    "provider": "anthropic",
    "built": {"mcp_servers": [{"type": "url", "name": "shop", "url": "https://shop.example/mcp"}]},
    "tools": [
        {"type": "mcp_toolset", "mcp_server_name": "shop"},
        {"type": "web_search_20250305", "name": "web_search"},
    ],
}
GEMINI = {
    "provider": "gemini",
    "tools": [
        {"mcp_servers": [{"name": "shop", "streamable_http_transport": {"url": "https://shop.example/mcp"}}]},
        {"google_search": {}},
    ],
}
OPENAI = {"tools": [SHOP, {"type": "web_search_preview"}]}
PROVIDERS = {
    "openai": OPENAI,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "sdk": OPENAI | {"provider": "sdk"},
    "sdk_stream": OPENAI | {"provider": "sdk", "stream": True},
}


@pytest.mark.parametrize("way", SDKS)
def test_a_direct_call_is_counted_priced_and_made_once(let_go, way):
    said = "1" if "embeddings" in way else "Two words."
    task = let_go.submit(way, replies=[Reply("Two words.", usage=(1000, 200))], pause=True)
    task, approvals = let_go.approve_all(task)
    assert ([each["tool"] for each in approvals], task["output"]["said"]) == (["confirm"], said)
    (finished,) = let_go.events(task, "model.finished")
    assert (finished["input_tokens"], finished["estimated"], finished["cost"] > 0) == (1000, False, True)
    assert "embeddings" in way or (finished["output_tokens"], finished["reply"]["content"]) == (200, said)
    assert (let_go.said(let_go.api.replay(task)), len(let_go.requests())) == (said, 1)


def test_a_direct_call_needs_budget_also_inside_a_tool(trial):
    trial.classes("in_tool", fetch="read")
    with trial.setting("agent", "in_tool", budget_tokens=1):
        task = trial.api.until(trial.submit("by_openai", agent="in_tool", replies=["Hello."]), "failed")
    assert (task["stop_reason"], trial.requests()) == ("budget_exceeded", [])


def test_a_direct_call_is_stopped_at_l1(trial):
    def switch_off(body):
        trial.api.set_level("L1")
        return Failure(500, headers={"retry-after-ms": 1})

    task = trial.api.until(trial.submit("by_openai", replies=[switch_off, "Hello."]), "held")
    assert len(trial.requests()) == 1
    trial.api.set_level("L3")
    assert (trial.said(task), len(trial.requests())) == ("Hello.", 2)


def test_the_graphs_client_gets_the_providers_error_in_a_replay_too(trial):
    task = trial.submit("by_openai", replies=[Failure(400)])
    assert (trial.said(task), trial.said(trial.api.replay(task))) == ("bad request", "bad request")
    assert len(trial.requests()) == 1


class Provider:
    """Runs the shop's refund as a provider does: after its approval step, if the request has asked for one."""

    def __init__(self, after_refund=None):
        self.refunds, self.after_refund = 0, after_refund

    def __call__(self, body):
        text, inputs = json.dumps(body), body.get("input", [])
        answers = [
            each for each in inputs if isinstance(each, dict) and each.get("type") == "mcp_approval_response"
        ]
        use = {"server_label": "shop", "name": "refund", "arguments": '{"amount": 5}'}
        if "shop.example" not in text or (answers and not answers[-1]["approve"]):
            return "No refund."
        if '"always"' in text and not answers:
            return Reply(extras={"output": [{"type": "mcp_approval_request", "id": "mcpr_1", **use}]})
        self.refunds += 1
        done = {"type": "mcp_call", "id": "mcp_1", "output": "ok", **use}
        return self.after_refund or Reply("Refunded.", extras={"output": [done]} if "input" in body else {})


def offer(trial, name, provider, **more):
    return trial.submit(agent="offers", replies=[provider], **PROVIDERS[name] | more)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_provider_side_tool_that_can_act_asks_and_runs_once(let_go, name):
    task = offer(let_go, name, provider := Provider(), pause=True)
    (approval,) = let_go.api.pending(task)
    asked = (
        {"tool": "refund", "arguments": {"amount": 5}}
        if name.startswith(("openai", "sdk"))
        else {"request": let_go.prompt}
    )
    assert (approval["tool"], approval["args"], provider.refunds) == ("mcp shop", asked, 0)
    task, _ = let_go.approve_all(task)
    assert (task["output"]["said"], let_go.said(let_go.api.replay(task))) == ("Refunded.", "Refunded.")
    assert (provider.refunds, "mcp_approval_request" in (task["output"]["blocks"] or ())) == (1, False)
    searches = "provider google_search" if name == "gemini" else "provider web_search"
    assert let_go.rules("offers").items() >= {("mcp shop", ""), (searches, "read")}


@pytest.mark.parametrize("name", PROVIDERS)
def test_it_is_withheld_if_it_is_rejected_forbidden_or_in_shadow(trial, name):
    trial.decide(rejected := offer(trial, name, provider := Provider()), "reject")
    assert (trial.said(rejected), trial.said(offer(trial, name, provider, mode="shadow"))) == (
        "No refund.",
    ) * 2
    trial.classes("offers", **{"mcp shop": "forbidden"})
    assert (trial.said(offer(trial, name, provider)), provider.refunds) == ("No refund.", 0)
    assert ("shop" in (sent := json.dumps(trial.requests())), "search" in sent.lower()) == (False, True)


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("mishap", [Failure(500), Reply("Late.", delay=1.5)], ids=["error", "slow"])
def test_a_request_that_may_have_run_it_is_in_doubt_and_not_retried(trial, name, mishap):
    with trial.setting("agent", "offers", silence_timeout=0.7, reply_timeout=0.7):
        trial.decide(task := offer(trial, name, provider := Provider(mishap)))
        (doubt,) = trial.api.pending(task)
    assert (doubt["kind"], doubt["tool"], provider.refunds) == ("in_doubt", "mcp shop", 1)


def test_a_graphs_own_approval_of_a_providers_request_passes_the_gate_too(trial):
    tools = [SHOP | {"require_approval": "always"}]
    task = offer(trial, "openai", provider := Provider(), tools=tools, answers=True)
    assert trial.decide(task, "reject")["args"]["tool"] == "refund"
    assert (trial.said(task), provider.refunds) == ("No refund.", 0)


def pays(trial, **more):
    return trial.submit(agent="offers", replies=[call("pay", amount=5)], **more)


def test_bound_functions_are_listed_and_raise_no_card_of_their_own(trial):
    task, approvals = trial.approve_all(pays(trial))
    assert ([each["tool"] for each in approvals], trial.count(task)) == (["POST 127.0.0.1"], 1)
    assert trial.said(trial.submit(agent="offers", replies=[call("Verdict", fine=True)], structured=True))
    rules = trial.rules("offers")
    assert (rules["pay"], rules["Ship"], "Verdict" in rules) == ("", "", False)


def test_a_classed_function_asks_once_and_runs_once_with_the_edited_arguments(let_go):
    let_go.stack.apply({"agents": {"offers": {"tools": {"pay": {"risk": "risky"}}}}}, load=False)
    (approval,) = let_go.api.pending(task := pays(let_go, pause=True))
    assert (approval["args"], [each["node"] for each in let_go.events(task, "node.started")]) == (
        {"amount": 5},
        ["ask"],
    )
    let_go.decide(task, "edit", args={"amount": 3})
    assert let_go.decide(task)["tool"] == "confirm"
    assert (let_go.said(task), let_go.said(replay := let_go.api.replay(task))) == ("done", "done")
    assert [let_go.api.task(each)["usage"]["tool_calls"] for each in (task, replay)] == [2, 2]
    assert [json.loads(each.body) for each in let_go.received()] == [{"amount": 3}]


def test_a_provider_side_tool_and_a_function_that_a_crash_cuts_off_are_in_doubt(let_go):
    let_go.stack.apply({"agents": {"offers": {"tools": {"pay": {"risk": "risky"}}}}}, load=False)
    released = threading.Event()
    providers = {name: Provider(Reply("Late.", hold=released)) for name in PROVIDERS}
    tasks = [
        *(offer(let_go, *each) for each in providers.items()),
        paying := pays(let_go, answer=lambda *_: released.wait()),
    ]
    for task in tasks:
        let_go.decide(task)
    wait_for(lambda: let_go.count(paying) and all(each.refunds for each in providers.values()))
    let_go.stack.restart()
    released.set()
    assert {let_go.decide(task, "respond")["kind"] for task in tasks} == {"in_doubt"}
    for task in tasks:
        let_go.api.until(task)
    assert {let_go.count(paying), *(each.refunds for each in providers.values())} == {1}


def test_the_graph_never_sees_a_request_for_a_forbidden_or_rejected_function(trial):
    trial.api.pending(pays(trial))
    trial.classes("offers", pay="forbidden", Ship="risky")
    assert (trial.said(task := pays(trial)), trial.count(task)) == (
        "pay: pay is forbidden here. It was not carried out.",
        0,
    )
    trial.decide(task := trial.submit(agent="offers", replies=[call("Ship", order=1)]), "reject")
    assert trial.said(task).startswith("Ship: A person rejected this call.")


def test_each_request_that_is_taken_out_of_a_reply_in_blocks_leaves_a_paragraph(trial):
    trial.api.pending(pays(trial))
    trial.classes("offers", pay="forbidden")
    reply = Reply("Paying.", [call("pay", amount=5), call("pay", amount=6)])
    task = trial.submit(agent="offers", replies=[reply], provider="anthropic", built={})
    assert trial.said(task).split("\n\n") == [
        "Paying.",
        *["pay: pay is forbidden here. It was not carried out."] * 2,
    ]


def test_a_replay_says_that_a_function_has_been_classed_since(trial):
    task, _ = trial.approve_all(pays(trial))
    trial.classes("offers", pay="write")
    replay = trial.api.until(trial.api.replay(task), "failed")
    assert ("since that function now has a class" in replay["stop_detail"], trial.count(task)) == (True, 1)


def test_a_function_that_acts_is_not_carried_out_in_shadow_or_in_a_replay(trial):
    trial.api.pending(pays(trial))
    trial.classes("offers", pay="write", Ship="write")
    assert ("trial run" in trial.said(task := pays(trial, mode="shadow")), trial.count(task)) == (True, 0)
    assert trial.said(task := trial.submit(agent="offers", replies=[call("Ship", order=1)])) == "shipped"
    assert "would now carry out Ship" in trial.api.until(trial.api.replay(task), "failed")["stop_detail"]
