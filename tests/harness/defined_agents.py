"""A stack of agents that are defined by configuration.

A folder's conftest.py imports `defined_stack` and `scene`. The folder then has one such stack, and its `scene`
is on that stack.
"""

import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness import free_port
from tests.harness.processes import Process
from tests.harness.scene import Scene
from tests.harness.stack import Stack

RECORDS_SERVER = Path(__file__).with_name("records_server.py")
READS = dict.fromkeys(["find", "fail", "structured", "big", "page", "resources_read", "prompts_get"], "read")
TOTAL_SCHEMA = {
    "type": "object",
    "properties": {"total": {"type": "number", "minimum": 0}},
    "required": ["total"],
}


def definition_of(role, **more):
    return {"prompt": {"role": role}, **more}


def with_records(role, **more):
    return definition_of(
        role, mcp_servers=["records"], tools=READS | {"write": "write", "crash": "write"}, **more
    )


def configuration(url):
    env = {"EFFECTS_FILE": "${EFFECTS_FILE}"}
    return {
        "mcp_servers": {
            "records": {"command": "python", "args": [str(RECORDS_SERVER), "records"], "env": env},
            "archive": {"url": url},
        },
        "prompts": {"house": {"role": "Library role.", "boundaries": "Library boundaries."}},
        "agents": {
            "clerk": with_records("You keep the records.") | {"prompt": {"role": "Clerk.", "use": "house"}},
            "archivist": definition_of("Archivist.", mcp_servers=["archive"], tools={"find": "read"}),
            "both": definition_of(
                "Both.",
                mcp_servers=["records", "archive"],
                small_model="small",
                tools={"archive__find": "read"},
            ),
            **{
                mode: definition_of("Sum.", output={"json_schema": TOTAL_SCHEMA, "mode": mode})
                for mode in ("function", "native", "text")
            },
            "reporter": with_records(
                "Report.", output={"sections": ["Summary"], "sourced": ["figures", "links"]}
            ),
            "chatter": definition_of("Chat.", small_model="small", context={"summarize_after_tokens": 600}),
            "planner": with_records("Planner.", pattern="plan"),
            "critic": definition_of("Critic.", pattern="reflect"),
            "writer": definition_of("Writer."),
            "boss": definition_of("Boss.", pattern="supervisor", members=["clerk", "writer"]),
            "line": definition_of("Line.", pattern="pipeline", members=["clerk", "writer"]),
            "court": definition_of("Judge.", pattern="debate", members=["clerk", "writer"]),
            "valet": with_records(
                "Valet.", memory=True, small_model="small", context={"summarize_after_tokens": 600}
            ),
            "tutor": definition_of("Tutor.", pattern="reflect", memory=True),
            "butler": definition_of("Butler.", memory={"top": 1}, small_model="small"),
        },
    }


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture(scope="package")
def defined_stack(tmp_path_factory, model_server):
    """A console with no graphs in code, and two MCP servers: one over stdio, and one over HTTP."""
    env = {**model_server.env, "AGENTOPS_EMBEDDINGS": "local"}
    stack, port = Stack(tmp_path_factory.mktemp("defined"), env=env), free_port()
    command = [sys.executable, RECORDS_SERVER, "archive", port]
    stack.archive = Process(
        command, stack.folder / "archive.log", ready=lambda _: listening(port), env=stack.env
    )
    stack.archive.start(wait=False)
    stack.archive_url = f"http://127.0.0.1:{port}/mcp"
    try:
        stack.apply(configuration(stack.archive_url))
        stack.archive.wait_until_ready()
        with stack:
            yield stack
    finally:
        stack.archive.kill()


@pytest.fixture
def scene(defined_stack, model):
    yield Scene(defined_stack, model)
    defined_stack.api().reset_levels()


def system_prompt(request):
    return request["messages"][0]["content"]


def offered_tools(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]
