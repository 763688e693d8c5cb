"""The servers that a client is pointed at: the console, and LangGraph's own as the reference."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from langgraph_sdk import get_sync_client

from tests.harness import free_port
from tests.harness.processes import Process, clean_env
from tests.harness.stack import Stack, answers

PROJECT, GUARDED = Path(__file__).with_name("project"), Path(__file__).with_name("guarded")
# The path of a `langgraph` command whose environment has langgraph-cli[inmem], langchain and langchain-openai.
LANGGRAPH_DEV = os.environ.get("LANGGRAPH_DEV")
SIGNING_SECRET = "whsec_" + "A" * 32


@dataclass
class Server:
    url: str
    key: str | None
    effects_file: Path
    stack: Stack | None = None  # None for the reference.

    def client(self, key=None, **headers):
        return get_sync_client(url=self.url, api_key=key or self.key, headers=headers, timeout=120)

    def client_of(self, role, **headers):
        return self.client(self.stack.tokens[role], **headers)

    def refunds(self, order):
        lines = self.effects_file.read_text().split("\n")[:-1] if self.effects_file.exists() else []
        return [*map(json.loads, lines)].count({"refund": order})


@contextmanager
def console(folder, mode, env, project=PROJECT, **options):
    """`lookup` is a read and `refund` a write, so neither asks at L3. The key is a service's."""
    with Stack(
        folder, mode, env=env | {"AGENTOPS_GRAPHS": str(project), "SIGNING_SECRET": SIGNING_SECRET}, **options
    ) as stack:
        for tool, risk in (("lookup", "read"), ("delegate", "read"), ("refund", "write")):
            stack.query("UPDATE console_toolrule SET risk = %s WHERE name = %s RETURNING id", [risk, tool])
        yield Server(
            f"{stack.url}/langgraph", stack.tokens["service"], Path(stack.env["EFFECTS_FILE"]), stack
        )


@contextmanager
def reference(folder, env, project=PROJECT):
    shutil.copytree(project, copy := folder / "project")  # It keeps its data beside the project.
    port, effects = free_port(), folder / "effects.jsonl"
    url = f"http://127.0.0.1:{port}"
    quiet = {
        "LANGSMITH_TRACING": "false",
        "LANGGRAPH_CLI_NO_ANALYTICS": 1,
        "LANGGRAPH_NO_VERSION_CHECK": "true",
    }
    options = ["--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", 10, "--port", port]
    with Process(
        [LANGGRAPH_DEV, "dev", *options],
        folder / "langgraph-dev.log",
        ready=lambda process: answers(f"{url}/ok"),
        cwd=copy,
        env=clean_env(**env, **quiet, EFFECTS_FILE=effects),
    ):
        yield Server(url, None, effects)
