import pytest

from console.agents.provider import NoProvider, default_model, provider_model, small_model
from console.models import Agent, Provider
from tests.harness import wait_for
from tests.harness.stack import Stack

pytestmark = pytest.mark.django_db


def test_with_nothing_set_no_client_is_made(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    with pytest.raises(NoProvider, match="Set OPENAI_API_KEY"):
        default_model()


@pytest.mark.parametrize("before", ["", "Traceback (most recent call last):\n  File x\n"])
def test_the_pages_name_what_a_defined_agent_lacks(admin_client, before):
    cause = "No model provider is configured."
    agent = Agent.objects.create(name="writer", source="defined", load_error=f"{before}{cause}\n")
    home = admin_client.get("/admin/").text
    assert (cause in home, "did not load" in home, "Traceback" in home) == (True, False, False)
    page = admin_client.get(f"/admin/console/agent/{agent.pk}/change/").text
    assert (cause in page, "did not load" in page) == (True, False)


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
    monkeypatch.setenv("OPENAI_MODEL", "own")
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


def test_only_openai_is_asked_for_a_model_that_nobody_named(monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    assert default_model().model_name == "gpt-4.1-mini"
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    with pytest.raises(NoProvider, match=r"No model is named\. Set OPENAI_MODEL"):
        default_model()


def test_another_provider_does_not_borrow_the_default_ones_model(monkeypatch, model, client, admin):
    monkeypatch.setenv("OPENAI_MODEL", "of-the-default")
    local = Provider.objects.create(name="local", base_url=model.url, concurrent_calls=1)
    with pytest.raises(NoProvider, match="No model is named for the provider “local”"):
        provider_model("local", None)
    assert provider_model("local", "own").model_name == "own"
    client.force_login(admin)
    assert "No model is listed" in client.get(f"/admin/console/provider/{local.pk}/change/").text
    assert "1 call at once" in client.get("/admin/console/provider/").text


def test_a_refused_address_is_explained_without_a_columns_name(client, admin):
    client.force_login(admin)
    row = Provider.objects.create(name="local", base_url="https://a.example/v1", api_key="env:KEY")
    form = {"name": "local", "base_url": "https://b.example/v1"}
    page = client.post(f"/admin/console/provider/{row.pk}/change/", form)
    assert page.context["adminform"].form.non_field_errors() == [
        "A key is not carried to a new address. Give it again, or remove it."
    ]


@pytest.mark.slow
def test_a_defined_agent_without_a_model_says_so_until_its_provider_lists_one(scene, model):
    stack, name = scene.stack, f"own-{scene.key}"
    agent = {"prompt": "Write.", "provider": name}
    stack.apply({"providers": {name: {"base_url": f"{model.url}/{name}"}}, "agents": {name: agent}})

    def error():
        return next(one["error"] for one in scene.api.all("agents/") if one["name"] == name)

    assert wait_for(error).startswith(f"No model is named for the provider “{name}”")
    stack.apply({"providers": {name: {"models": ["own"]}}})
    wait_for(lambda: error() is None)


@pytest.mark.slow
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
