"""Opt-in: npm install @modelcontextprotocol/server-everything @modelcontextprotocol/server-filesystem"""

import json
import os

import pytest

from tests.harness import wait_for
from tests.harness.model import call
from tests.harness.scene import Scene
from tests.harness.stack import Stack

BIN = os.environ.get("MCP_SERVERS_BIN")
pytestmark = pytest.mark.skipif(not BIN, reason="Opt-in: set MCP_SERVERS_BIN to a node_modules/.bin.")


@pytest.fixture(scope="module")
def official(tmp_path_factory, model_server):
    stack = Stack(tmp_path_factory.mktemp("official"), "production", env=model_server.env)
    servers = {
        "everything": {"command": f"{BIN}/mcp-server-everything"},
        "files": {"command": f"{BIN}/mcp-server-filesystem", "args": [str(stack.folder)]},
    }
    (stack.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    assert stack.manage("apply", "mcp.json").returncode == 0
    reads = [
        "echo",
        "get-tiny-image",
        "resources_read",
        "prompts_get",
        "trigger-elicitation-request",
        "read_text_file",
    ]
    agents = {
        name: {"prompt": "Help.", "mcp_servers": [name], "tools": dict.fromkeys(reads, "read")}
        for name in servers
    }
    stack.apply({"agents": agents})
    with stack:
        yield stack


def test_server_everything(official, model):
    scene = Scene(official, model)
    calls = [call("echo", message="hi"), call("get-tiny-image"), call("resources_read")]
    calls.append(call("prompts_get", name="simple-prompt"))
    task = scene.start("everything", calls, call("trigger-elicitation-request"), "Done.")
    scene.decide(task, "respond", value={"name": "A tester"})
    scene.answer(task)
    expected = ["Echo: hi", "[image/png]", "uri", "user:", "A tester"]
    assert [words in told for words, told in zip(expected, scene.told(), strict=True)] == [True] * 5


def test_server_filesystem(official, model):
    scene, path = Scene(official, model), official.folder / "note.txt"
    write, read = call("write_file", path=str(path), content="Hello"), call("read_text_file", path=str(path))
    task = scene.start("files", write, read, "Done.")
    scene.api.pending(task)
    assert not path.exists()
    scene.decide(task)
    scene.answer(task)
    assert path.read_text() == "Hello"
    assert "Hello" in scene.told()[-1]
    wait_for(lambda: official.query("SELECT count(*) FROM console_mcpprobe WHERE error = ''") == [(2,)])
