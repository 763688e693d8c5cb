import pytest

from tests.harness.model import Failure, call

pytestmark = pytest.mark.slow


def test_the_demo_uses_a_configured_provider_with_plain_chat_and_tools(configured, model):
    api = configured.api()
    prompt = model.script("Intent: **lookup**", call("lookup_order", order_id=1001), "It has shipped.")
    assert api.until(api.submit("support", prompt), "succeeded")["answer"] == "It has shipped."
    classify, look_up, answer = model.requests(prompt)
    assert not {"tools", "response_format"} & set(classify)
    assert [tool["function"]["name"] for tool in look_up["tools"]] == ["lookup_order"]
    assert "Desk lamp" in answer["messages"][-1]["content"]


def test_the_model_is_shown_nothing_of_an_earlier_topic(configured, model):
    api = configured.api()
    first = model.script("lookup 1 new", call("lookup_order", order_id=1001), "Order 1001 has shipped.")
    second = model.script("refund 0.8 new", "Which order?")
    thread = api.submit("support", first)["thread"]
    api.until(api.submit("support", second, thread=thread), "succeeded")
    classify, assist = model.requests(second)
    assert "1001" in str(classify["messages"])
    assert [message["content"] for message in assist["messages"][1:]] == [second]


def test_the_stand_in_never_replaces_a_provider_that_fails(configured, model):
    api = configured.api()
    prompt = model.script(Failure(401, code="invalid_api_key", message="Incorrect API key."))
    task = api.until(api.submit("support", f"Where is order 1001? {prompt}"), "failed")
    assert task["stop_reason"] == "provider_error"
    assert not task["answer"]
    assert len(model.requests(prompt)) == 1
