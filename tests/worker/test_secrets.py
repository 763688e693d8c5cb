"""What a project's runner has in its environment, and what it can read of other processes'."""

import json
import uuid

import pytest

from tests.harness import wait_for
from tests.harness.receiver import Receiver, Reply
from tests.harness.stack import SECRET_KEY, Stack
from tests.worker.shell_project import allow_shell, make_project, run_in_shell, variables_of

pytestmark = pytest.mark.slow

OWN = {
    "DATABASE_URL": "postgresql://shop@127.0.0.1:1/shop",
    "REDIS_URL": "redis://127.0.0.1:1/0",
    "SECRET_KEY": "the-first-projects-own-key",
}
REFERRED_TO = ("PROVIDER_KEY", "OPENAI_KEY_OF_AN_AGENT", "HOOK_SECRET", "WIKI_TOKEN")
STORED_LATER = ("LATER_KEY", "LATER_TOKEN")
VALUES = {name: f"whsec_{uuid.uuid4().hex}" for name in (*REFERRED_TO, *STORED_LATER)}


@pytest.fixture(scope="module")
def langsmith():
    with Receiver() as server:
        server.answer("/info", Reply(body="{}"))
        yield server


def wiki(server, variable):
    return {"url": f"{server.url}/mcp", "headers": {"Authorization": f"Bearer ${{{variable}}}"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_server, langsmith):
    folder = tmp_path_factory.mktemp("secrets")
    tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": langsmith.url, "LANGSMITH_API_KEY": "none"}
    projects = [
        make_project(folder / "first", **OWN, **tracing),
        make_project(folder / "second", COPIED="<${DATABASE_URL}${SECRET_KEY}${PROVIDER_KEY}${COLOUR}>"),
    ]
    env = {
        "AGENTOPS_GRAPHS": ":".join(map(str, projects)),
        "COLOUR": "blue",
        "KEY_UNDER_ANOTHER_NAME": SECRET_KEY,
        "PGPASSWORD": "unused",
        "OTEL_EXPORTER_OTLP_HEADERS": "key=unused",
    }
    stack = Stack(folder, "production", model_server.env | VALUES | env)
    stack.apply(
        {
            "providers": {"default": {"api_key": "env:PROVIDER_KEY"}},
            "webhook_hosts": {"https://hooks.example.com": {"secret": "env:HOOK_SECRET"}},
            "mcp_servers": {"wiki": wiki(langsmith, "WIKI_TOKEN")},
            "agents": {
                "writer": {"prompt": "You write.", "api_keys": {"default": "env:OPENAI_KEY_OF_AN_AGENT"}}
            },
        }
    )
    with stack:
        yield allow_shell(stack)


def test_a_runner_has_none_of_the_consoles_settings_or_stored_secrets(stack):
    found = variables_of(stack, "second")
    settings = {*OWN, "KEY_UNDER_ANOTHER_NAME", "PGPASSWORD", "DJANGO_SETTINGS_MODULE", *REFERRED_TO}
    assert [name for name in found if name in settings or name.startswith(("AGENTOPS_", "OTEL_"))] == []
    secrets = [stack.env[name] for name in (*OWN, *REFERRED_TO)]
    assert [name for name, value in found.items() if any(secret in value for secret in secrets)] == []
    assert found["COLOUR"] == "blue"


def test_a_projects_own_database_redis_and_key_apply(stack):
    found = variables_of(stack, "first")
    assert {name: found[name] for name in OWN} == OWN


def test_a_reference_in_a_dotenv_file_does_not_get_the_consoles_value(stack):
    assert variables_of(stack, "second")["COPIED"] == "<blue>"


def test_a_providers_key_serves_a_graphs_call_and_stays_out_of_its_environment(stack, model):
    prompt, api = model.script("Hello."), stack.api()
    assert api.until(api.submit("second", prompt), "succeeded")["answer"] == "Hello."
    assert model.requests(prompt)[0].headers["Authorization"] == f"Bearer {VALUES['PROVIDER_KEY']}"
    assert VALUES["PROVIDER_KEY"] not in json.dumps(variables_of(stack, "second"))


def test_one_projects_tracing_exports_no_other_projects_or_defined_agents_run(stack, model, langsmith):
    prompts, api = {agent: model.script("Hello.") for agent in ("second", "writer", "first")}, stack.api()
    for agent, prompt in prompts.items():
        api.until(api.submit(agent, prompt), "succeeded")

    def exported():
        bodies = b"".join(request.body for request in langsmith.received)
        return [agent for agent, prompt in prompts.items() if prompt.encode() in bodies]

    assert wait_for(exported, what="a trace") == ["first"]
    assert [name for name in variables_of(stack, "second") if name.startswith("LANGSMITH_")] == []


def test_proc_shows_a_shell_tool_no_environment_of_the_console_or_of_another_runner(stack):
    sibling = run_in_shell(stack, "first", "true").pid
    for pid in (stack.web.pid, stack.workers[0].pid, sibling):
        shown = run_in_shell(stack, "second", f"test -e /proc/{pid} && cat /proc/{pid}/environ").output
        assert shown.strip("\0") in ("", f"cat: /proc/{pid}/environ: Permission denied\n")
    # A process that does not hide it is an open book.
    assert "COLOUR=blue" in run_in_shell(stack, "second", "cat /proc/$$/environ").output


@pytest.mark.parametrize("variable", STORED_LATER)
def test_a_variable_is_taken_away_when_a_secret_is_stored_that_refers_to_it(stack, langsmith, variable):
    assert variables_of(stack, "second")[variable] == VALUES[variable]
    provider = {"base_url": f"{langsmith.url}/v1", "api_key": "env:LATER_KEY", "models": ["other"]}
    stack.apply(
        {"providers": {"later": provider}}
        if variable == "LATER_KEY"
        else {"mcp_servers": {"later": wiki(langsmith, "LATER_TOKEN")}}
    )
    wait_for(
        lambda: all(variable not in variables_of(stack, graph) for graph in ("first", "second")),
        what="runners without the variable",
    )
