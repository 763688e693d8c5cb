"""Traces in Arize Phoenix, an OTLP receiver that reads the GenAI conventions. Set PHOENIX_BIN to run this."""

import os
from pathlib import Path

import httpx
import pytest

from tests.harness import free_port, wait_for
from tests.harness.processes import Process, clean_env
from tests.harness.stack import Stack, answers

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.environ.get("PHOENIX_BIN"), reason="PHOENIX_BIN is not set"),
]


@pytest.fixture
def phoenix(tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    env = clean_env(
        PHOENIX_HOST="127.0.0.1",
        PHOENIX_PORT=port,
        PHOENIX_GRPC_PORT=free_port(),
        PHOENIX_WORKING_DIR=tmp_path / "phoenix",
        PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
        PHOENIX_DISABLE_AGENT_ASSISTANT="true",
    )
    command = [Path(os.environ["PHOENIX_BIN"]) / "phoenix", "serve"]
    server = Process(command, tmp_path / "phoenix.log", ready=lambda _: answers(f"{url}/healthz"), env=env)
    try:
        server.start()
        yield url
    finally:
        server.kill()


def test_a_backend_understands_the_spans(phoenix, ledger_env, model_server, tmp_path):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": phoenix, "AGENTOPS_TRACE_CONTENT": "true"}
    with Stack(tmp_path / "console", env=ledger_env | env) as stack:
        api = stack.api()
        (approval,) = api.pending(
            task := api.submit("ledger", {"prompt": model_server.script("Ask bo@example.com")})
        )
        api.decide(approval, "approve")
        task = api.until(task, "succeeded")

        def stored():
            spans = httpx.get(f"{phoenix}/v1/projects/default/spans", trust_env=False).json()["data"]
            return len(spans) == 10 and {span["name"].split()[0]: span for span in spans}

        spans = wait_for(stored, what="the trace")

    assert {span["context"]["trace_id"] for span in spans.values()} == {task["id"].replace("-", "")}
    kinds = {name: spans[name]["span_kind"] for name in ("invoke_agent", "chat", "execute_tool")}
    assert kinds == {"invoke_agent": "AGENT", "chat": "LLM", "execute_tool": "TOOL"}
    # These names are Phoenix's own: it has worked them out from ours.
    understood = {
        "llm.token_count.prompt": task["usage"]["input_tokens"],
        "llm.output_messages.0.message.content": "Ask [e-mail]",
        "session.id": task["thread"],
    }
    assert {name: spans["chat"]["attributes"].get(name) for name in understood} == understood
    assert spans["execute_tool"]["attributes"]["tool.name"] == "pay"
