import pytest

from console.agents.provider import NoProvider, default_model, small_model
from console.models import Provider
from tests.harness.model import Failure, call
from tests.harness.stack import Stack

pytestmark = pytest.mark.django_db


def test_with_nothing_set_no_client_is_made(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    with pytest.raises(NoProvider, match="Set OPENAI_API_KEY"):
        default_model()


def test_the_model_follows_the_environment_and_needs_no_key_for_a_server_of_ones_own(monkeypatch, model):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    prompt = model.script("Hello")
    for name in ("first", "second"):
        monkeypatch.setenv("OPENAI_MODEL", name)
        assert default_model() is default_model()
        default_model().invoke(prompt)
    assert [body["model"] for body in model.requests(prompt)] == ["first", "second"]


def test_the_small_model_is_the_large_one_unless_named_for_this_server(monkeypatch, model):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    assert small_model().model_name == "scripted"
    monkeypatch.setenv("OPENAI_SMALL_MODEL", "tiny")
    assert (small_model().model_name, default_model().model_name) == ("tiny", "scripted")
    Provider.objects.create(name="default", base_url=f"{model.url}/b", model_names=["big"])
    assert small_model().model_name == "big"


def test_the_older_name_of_the_base_url_counts(monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_BASE", model.url)
    assert default_model().openai_api_base == model.url


def test_the_default_row_outranks_the_environment_whose_key_stays_at_its_own_address(monkeypatch, model):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)

    def in_use(**row):
        Provider.objects.update_or_create(name="default", defaults=row)
        made = default_model()
        return made.openai_api_base, made.model_name, made.openai_api_key.get_secret_value()

    assert in_use() == in_use(base_url=f"{model.url}/") == (model.url, "scripted", "sk-scripted")
    assert in_use(base_url=f"{model.url}/b", model_names=["big", "small"]) == (
        f"{model.url}/b",
        "big",
        "not-needed",
    )


def test_without_a_provider_a_task_fails_until_one_is_set_and_it_is_retried(tmp_path, model):
    prompt = model.script("other", "Hello.")
    with Stack(tmp_path) as stack:
        stack.apply({"agents": {"support": {"tools": {"lookup_order": "read"}}}})
        api = stack.api()
        task = api.until(api.submit("support", prompt), "failed")
        assert "Set OPENAI_API_KEY" in task["stop_detail"]
        assert task["usage"]["model_calls"] == 0

        stack.apply({"providers": {"default": {"base_url": model.url, "models": ["own"]}}})
        assert api.post(f"tasks/{task['id']}/retry/").status_code == 200
        assert api.until(task, "succeeded")["answer"] == "Hello."
    assert {body["model"] for body in model.requests(prompt)} == {"own"}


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
