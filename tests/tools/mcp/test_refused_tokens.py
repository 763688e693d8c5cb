"""A server that wants a token, over both HTTP transports."""

import asyncio
import threading
from dataclasses import dataclass, field

import pytest
import uvicorn
from langchain_core.tools import ToolException
from mcp.server import MCPServer
from starlette.responses import JSONResponse, RedirectResponse

from console import vault
from console.actions.agents.mcp_servers import record_probe, save_server
from console.config.schema.mcp import ServerConfig
from console.models import McpServer, ToolRule, Worker
from console.protocol.keys import MCP_SOURCE_KEY
from console.queries.access import SYSTEM
from console.tools.mcp import calls
from console.tools.mcp.connection import Connection, submit
from tests.harness import free_port, wait_for
from tests.harness.caller import page_text
from tests.harness.model import call

TOKEN = "the-right-token"


@dataclass
class Guarded:
    url: str = ""
    token: str = TOKEN
    status: int = 401
    found: list = field(default_factory=list)
    release: threading.Event = field(default_factory=threading.Event)

    def config(self, token=TOKEN):
        return {"url": self.url, "headers": {"Authorization": f"Bearer {token}"}}


@pytest.fixture(params=["mcp", "sse"])
def guarded(request):
    port, tools = free_port(), MCPServer("guarded")
    state = Guarded(f"http://127.0.0.1:{port}/{request.param}")

    @tools.tool()
    async def find(key: str) -> str:
        """Find a record."""
        state.found.append(key)
        if key == "slow":
            await asyncio.to_thread(state.release.wait, 60)
        return f"Found {key}."

    inner = tools.sse_app() if request.param == "sse" else tools.streamable_http_app()

    async def app(scope, receive, send):
        if scope.get("path") == "/moved":
            return await RedirectResponse(f"/{request.param}", 307)(scope, receive, send)
        given = dict(scope.get("headers", ())).get(b"authorization", b"").decode()
        refuses = scope["type"] == "http" and given != f"Bearer {state.token}"
        await (JSONResponse({"error": "no"}, state.status) if refuses else inner)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, timeout_graceful_shutdown=0))
    (thread := threading.Thread(target=server.run)).start()
    wait_for(lambda: server.started)
    yield state
    server.should_exit = True
    thread.join()


@pytest.fixture
def connect():
    made = []

    def connect(config):
        sealed = vault.encrypt(ServerConfig(**config).model_dump_json())
        made.append(Connection(McpServer(name="wiki", connection=sealed)))
        return made[-1]

    yield connect
    for connection in made:
        submit(connection.close()).result()


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "is missing, wrong or expired"), (403, "does not allow")]
)
def test_a_wrong_token_is_not_an_outage(guarded, connect, status, cause):
    guarded.status, connection = status, connect(guarded.config("wrong"))
    assert f"refused access (HTTP {status}): the token {cause}" in submit(connection.probe()).result(30)
    assert connection.refused


def test_an_outage_is_not_a_wrong_token(guarded, connect):
    guarded.status, connection = 503, connect(guarded.config("wrong"))
    assert "cannot be reached" in submit(connection.probe()).result(30)
    assert not connection.refused


def test_a_token_that_expires_fails_the_call_at_once_and_leaves_no_doubt(guarded, connect):
    connection = connect(guarded.config())
    (tool,) = submit(connection.probe()).result(30)["tools"]
    guarded.token = "another"
    with pytest.raises(ToolException, match=r"refused access \(HTTP 401\)"):
        submit(calls.call(connection, tool, {"key": "a"})).result(30)
    guarded.token = TOKEN
    assert submit(calls.call(connection, tool, {"key": "b"})).result(30) == "Found b."
    assert guarded.found == ["b"]

    guarded.token = "another"
    assert "refused access" in submit(connection.probe()).result(30)
    assert (connection.refused, connection.stale) == (True, False)
    guarded.token = TOKEN
    assert submit(connection.probe()).result(30)["tools"] == [tool]
    assert not connection.refused


def test_its_pages_and_a_trial_say_so(guarded, client, admin, agent):
    client.force_login(admin)
    save_server("wiki", ServerConfig(**guarded.config("wrong")), actor=SYSTEM)
    server = McpServer.objects.get()
    Worker.objects.create(name="host:1:a", concurrency=1)
    record_probe(server, "host:1", "It refused access.", 0, refused=True)
    for path in ("mcp/", f"mcp/{server.pk}/"):
        text = page_text(client.get(f"/admin/{path}"))
        assert ("Token refused" in text, "Down" in text) == (True, False)
    rule = ToolRule.objects.create(
        agent=agent, name="find", risk="read", schema={MCP_SOURCE_KEY: ["wiki", "find"]}
    )
    error = client.post(f"/admin/mcp/trials/{rule.pk}/run/").json()["error"]
    assert error.startswith("The MCP server “wiki” refused access (HTTP 401)")


@pytest.mark.slow
def test_a_task_is_told_and_the_worker_reports_it(guarded, scene):
    name = f"guarded-{scene.key}"
    agent = {"prompt": "Look it up.", "mcp_servers": [name], "tools": {"find": "write"}}
    scene.stack.apply({"mcp_servers": {name: guarded.config()}, "agents": {name: agent}})
    assert scene.answer(scene.start(name, call("find", key="a"), "Found.")) == "Found."
    guarded.token = "another"
    assert scene.answer(scene.start(name, call("find", key="b"), "Sorry.")) == "Sorry."
    assert "refused access (HTTP 401)" in scene.told()[0]
    probes = "SELECT 1 FROM console_mcpprobe p JOIN console_mcpserver s ON s.id = server_id"
    wait_for(lambda: scene.stack.query(f"{probes} WHERE refused AND name = %s", [name]))
    assert guarded.found == ["a"]
    scene.stack.apply({"mcp_servers": {name: "remove"}, "agents": {name: {"archived": True}}})


def test_a_call_in_flight_gets_its_answer_when_the_token_expires_meanwhile(guarded, connect):
    connection = connect(guarded.config())
    (tool,) = submit(connection.probe()).result()["tools"]
    running = submit(calls.call(connection, tool, {"key": "slow"}))
    wait_for(lambda: guarded.found)
    guarded.token = "another"
    assert "refused access" in submit(connection.probe()).result()
    guarded.release.set()
    assert running.result() == "Found slow."


def test_a_refusal_behind_a_redirect_is_no_outage(guarded, connect):
    moved = guarded.url.rpartition("/")[0] + "/moved"
    connection = connect(guarded.config("wrong") | {"url": moved, "sse": "sse" in guarded.url})
    assert "refused access" in submit(connection.probe()).result()
