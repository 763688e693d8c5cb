"""Each provider's errors, through its real client."""

import json

import pytest

from tests.harness.limits import applied_limits, id_of, stopped
from tests.harness.model import Failure, Raw, Reply, ToolCall, call
from tests.providers.helpers import CHATS, WHOLE

pytestmark = pytest.mark.slow

SOON = {"retry-after": "0.01"}
GEMINI_SOON = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.01s"}]
GEMINI_DAILY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]
REFUSED = Failure(404)


@pytest.mark.parametrize(
    ("client", "error", "said"),
    [
        ("anthropic", Failure(529, "overloaded_error", "Overloaded"), "server error: Overloaded"),
        ("anthropic", Failure(429, "rate_limit_error"), "rate limit"),
        ("gemini", Failure(503), "server error"),
        ("ollama", Failure(500), "server error"),
        ("azure", Failure(500, "server_error"), "server error"),
        ("responses", Failure(500, "server_error"), "server error"),
    ],
)
def test_an_error_inside_a_stream_is_tried_again(calls, client, error, said):
    task = calls.ask(client, Reply("Half", error=error), "Whole.")
    assert calls.results(task) == [["Whole."]]
    (retried,) = calls.errors(task)
    assert said in retried


@pytest.mark.parametrize(
    ("client", "more"),
    [
        *((client, {}) for client in (*CHATS, "responses", "ollama-llm")),
        ("anthropic", {"method": "invoke"}),
        ("ollama", {"settings": WHOLE}),  # It streams all the same.
    ],
)
def test_a_stream_that_was_cut_is_no_answer(calls, client, more):
    task = calls.ask(client, Reply("Refund 10", cut=True), "Refund 1000.", **more)
    assert "Refund 1000." in calls.results(task)[0]
    assert "the stream ended before the reply did" in calls.errors(task)[0]


@pytest.mark.parametrize(
    ("client", "sent"),
    [
        ("ollama", '{"model": "m", "message": {"role": "assi'),
        ("gemini", 'data: {"candidates": [{"cont'),
        ("anthropic", 'event: ping\ndata: {"type": "ping"}\n\n'),
    ],
)
def test_a_stream_that_ends_before_its_first_chunk_is_tried_again(calls, client, sent):
    assert calls.results(calls.ask(client, Raw([sent]), "Whole.")) == [["Whole."]]


@pytest.mark.parametrize(("client", "more"), [("gemini", {}), ("gemini-llm", {"method": "invoke"})])
def test_geminis_429_is_a_rate_limit_and_only_the_gate_tries_again(calls, client, more):
    limited = Failure(429, "RESOURCE_EXHAUSTED", details=GEMINI_SOON)
    task = calls.ask(client, limited, limited, REFUSED, **more)
    stopped(calls, task, "provider_error")
    retries = calls.events(task, "model.retrying")
    assert [each["error"].partition(":")[0] for each in retries] == [
        "The provider's rate limit was reached"
    ] * 2
    assert (
        max(each["delay"] for each in retries) < 0.52
    )  # Without Gemini's advice, the second is a second or two.
    assert len(calls.requests()) == 3


@pytest.mark.parametrize("client", ["anthropic", "ollama", "anthropic-llm", "azure-llm", "openai-embeddings"])
def test_each_request_is_one_try_of_the_gates(calls, client):
    task = calls.ask(client, Failure(429, headers=SOON), "Done.")
    calls.results(task)
    assert (len(calls.errors(task)), len(calls.requests())) == (1, 2)


def test_a_client_that_would_try_more_often_gets_its_tries(calls):
    busy = Failure(529, "overloaded_error", headers=SOON)
    task = calls.ask("anthropic", busy, busy, busy, "Done.", settings={"max_retries": 3})
    assert calls.results(task) == [["Done."]]


@pytest.mark.parametrize(
    ("client", "error", "said"),
    [
        ("anthropic", Failure(400, "invalid_request_error", "Your credit balance is too low."), "billing"),
        ("anthropic", Failure(400, "invalid_request_error", "prompt is too long"), "context window"),
        ("anthropic", Reply(error=Failure(400, "invalid_request_error")), "refused the request"),
        ("gemini", Failure(429, "RESOURCE_EXHAUSTED", details=GEMINI_DAILY), "over its quota"),
        ("gemini", Failure(400, "INVALID_ARGUMENT", details=[{"reason": "API_KEY_INVALID"}]), "API key"),
        ("gemini-embeddings", Failure(403, "PERMISSION_DENIED"), "API key"),
        ("ollama", Failure(404, message="model not found"), "refused the request"),
    ],
)
def test_an_error_that_will_not_pass_gets_one_request_and_its_name(calls, client, error, said):
    assert said in stopped(calls, calls.ask(client, error), "provider_error")["stop_detail"]
    assert len(calls.requests()) == 1


@pytest.mark.parametrize(
    ("client", "settings"),
    [
        ("anthropic", {"stream_usage": False}),
        ("anthropic-llm", {"streaming": True}),
        ("openai-llm", {"streaming": True}),
        ("azure", {"use_responses_api": True}),
        ("azure", {"api_key": None, "azure_ad_token": "token-of-the-graph"}),
        ("azure-embeddings", {"api_key": None, "azure_ad_token": "token-of-the-graph"}),
    ],
)
def test_a_clients_other_settings_make_no_error(calls, client, settings):
    task = calls.ask(client, "Done.", settings=settings)
    calls.results(task)
    (request,) = calls.requests()
    assert settings.get("azure_ad_token", "key-of-the-graph") in str(request.headers)


@pytest.mark.parametrize("client", CHATS)
def test_a_tool_without_arguments_is_called(calls, client):
    assert calls.results(calls.ask(client, call("clock"), tools=True)) == [["", ["clock", {}]]]
    assert len(calls.requests()) == 1


@pytest.mark.parametrize(
    ("client", "reply"),
    [
        ("anthropic", Reply(calls=[call("clock")], finish_reason="max_tokens")),
        ("anthropic", Reply(calls=[ToolCall("clock", '{"zone": "Eur')], finish_reason="max_tokens")),
        ("gemini", Reply(finish_reason="MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_call_that_was_cut_off_is_asked_for_again(calls, client, reply):
    assert calls.results(calls.ask(client, reply, "Done.", tools=True)) == [["Done."]]
    assert "not complete JSON" in json.dumps(calls.requests()[1])


def test_so_is_one_that_anthropic_has_completed_in_a_whole_reply(calls):
    cut = Reply(calls=[call("clock")], finish_reason="max_tokens")
    task = calls.ask("anthropic", cut, "Done.", tools=True, settings={"disable_streaming": True})
    assert calls.results(task) == [["Done."]]


@pytest.fixture
def falling_back(calls):
    second = id_of(calls, "provider", "second")
    with calls.setting("agent", "caller", fallback_provider_id=second, fallback_model="spare"):
        yield calls


@pytest.mark.parametrize(("client", "method"), [("azure", "invoke"), *((each, "ainvoke") for each in CHATS)])
def test_a_call_falls_back_to_another_provider_with_its_tools_and_no_secret(
    falling_back, second, client, method
):
    asked = falling_back.call(client, REFUSED, method=method, tools=True, history=client == "anthropic")
    second.script(call("clock"), marker=asked["text"])
    task = falling_back.submit(asked)
    assert falling_back.results(task) == [["", ["clock", {}]]]
    (request,) = second.requests(asked["text"])
    assert (request.path, request["model"]) == ("/v1/chat/completions", "spare")
    assert [each["function"]["name"] for each in request["tools"]] == ["clock"]
    assert request.headers["Authorization"] == "Bearer sk-of-the-provider"
    assert "key-of-the-graph" not in str(request.headers)
    assert "for-the-first-provider" not in json.dumps(request)
    assert applied_limits(falling_back, task) == ["fallback"]


@pytest.mark.parametrize(
    ("client", "method"),
    [
        ("anthropic", "function_calling"),
        *((each, "json_schema") for each in ("anthropic", "gemini", "ollama")),
    ],
)
def test_structured_output_keeps_its_shape_at_the_fallback(falling_back, second, client, method):
    asked = falling_back.call(client, REFUSED, structured=method)
    by_tool = method == "function_calling"
    second.script(call("Verdict", good=True) if by_tool else '{"good": true}', marker=asked["text"])
    assert falling_back.results(falling_back.submit(asked)) == [{"good": True}]
    (request,) = second.requests(asked["text"])
    if by_tool:
        assert request["tool_choice"] == {"type": "function", "function": {"name": "Verdict"}}
    else:
        assert list(request["response_format"]["json_schema"]["schema"]["properties"]) == ["good"]


def test_azure_falls_back_to_another_deployments_address(falling_back, second):
    asked = falling_back.call("azure", REFUSED)
    second.script("Done.", marker=asked["text"])
    with falling_back.setting("provider", "second", base_url=f"{second.root}/openai/deployments/west"):
        assert falling_back.results(falling_back.submit(asked)) == [["Done."]]
    (request,) = second.requests(asked["text"])
    assert request.path == "/openai/deployments/west/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == "sk-of-the-provider"


@pytest.mark.parametrize(
    ("client", "more"),
    [
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("openai-embeddings", {}),
    ],
)
def test_what_another_provider_cannot_do_stays_with_the_first(falling_back, client, more):
    task = stopped(falling_back, falling_back.ask(client, REFUSED, **more), "provider_error")
    assert (applied_limits(falling_back, task), len(falling_back.requests())) == ([], 1)


@pytest.mark.parametrize(
    ("client", "spare"),
    [
        ("azure", "spare"),
        ("anthropic", "claude-haiku-4-5"),
        ("gemini", "gemini-2.5-flash"),
        ("ollama", "qwen3"),
    ],
)
def test_a_fallback_model_is_asked_at_the_same_provider(calls, client, spare):
    with calls.setting("agent", "caller", fallback_model=spare):
        assert calls.results(calls.ask(client, REFUSED, "Done.")) == [["Done."]]
    request = calls.requests()[1]
    assert spare in (request.path if client in ("azure", "gemini") else request["model"])
