"""A server's process and its secrets, with programs that never speak MCP."""

import time
from pathlib import Path

import pytest

from console import vault
from console.config.schema.mcp import ServerConfig
from console.models import McpServer
from console.protocol.values import mask_secrets
from console.tools.mcp import pool
from console.tools.mcp.connection import Unreachable, submit
from tests.harness import wait_for
from tests.harness.receiver import Receiver, Reply


def connection(**config):
    sealed = vault.encrypt(ServerConfig(**config).model_dump_json())
    return pool.connection_to(McpServer(name="odd", connection=sealed))


def test_a_slow_server_is_started_once_and_ended_with_the_process(tmp_path):
    started = tmp_path / "started"
    slow = connection(command="sh", args=["-c", f"echo $$ >> {started}; exec sleep 30"])
    impatient = submit(slow.client())
    wait_for(lambda: started.exists() and started.read_text())
    impatient.cancel()
    patient = submit(slow.client())
    time.sleep(0.5)
    (pid,) = started.read_text().split()
    pool.close_all()
    assert isinstance(patient.exception(5), Unreachable)
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize(
    "args",
    [
        ["--api-key", "{}"],
        ["--token={}"],
        ["postgresql://app:{}@db/shop"],
        ["--header", "Authorization: Bearer {}"],
        ["--header", "X-Api-Key: {}"],
        ["https://mcp.example/s/{}/sse"],
        ["--url=https://mcp.example/mcp?profile=a&auth={}&b=c"],
        ["https://{}@mcp.example/"],
    ],
)
def test_a_key_among_a_programs_arguments_is_hidden_in_its_last_output(args, tmp_path):
    key = f"k-{tmp_path.name}"
    script = ['echo "cannot use $*" >&2', "sh", *(each.format(key) for each in args)]
    cause = mask_secrets(submit(connection(command="sh", args=["-c", *script]).probe()).result())
    assert "cannot use" in cause
    assert key not in cause


def test_a_key_in_an_address_among_its_variables_is_hidden_even_when_quoted_alone():
    config = {
        "args": ["-c", 'echo "no key ${AT##*=}" >&2'],
        "env": {"AT": "https://mcp.example/?k=hunter3hunter3"},
    }
    assert "no key [secret]" in mask_secrets(submit(connection(command="sh", **config).probe()).result())


def test_a_key_in_a_servers_address_is_not_in_its_error():
    with Receiver() as server:
        server.replies["/s/hunter2hunter2/sse"] = [Reply(401)]
        cause = submit(connection(url=f"{server.url}/s/hunter2hunter2/sse").probe()).result()
    assert "401" in cause
    assert "hunter2" not in mask_secrets(cause)
