import asyncio

import pytest
from fastmcp import Client
from fastmcp.exceptions import ToolError

from tests.demo.helpers import answer
from tests.harness import free_port
from tests.harness.processes import Process
from tests.harness.stack import MANAGE

pytestmark = pytest.mark.slow


def test_the_example_clerk_refunds_over_stdio_once_a_person_approves(demo, applied, api):
    task = api.submit("shop_clerk", "Refund $5 of order 1006, it is scratched")
    [approval] = api.pending(task)
    refunds = "SELECT amount FROM console_refund WHERE order_id = 1006"
    assert (approval["tool"], demo.query(refunds)) == ("refund", [])
    api.decide(approval, "approve")
    assert "refunded $5.00" in answer(api, task)
    assert demo.query(refunds) == [(5,)]
    assert "could not find order 9999" in answer(api, api.submit("shop_clerk", "Where is order 9999?"))
    assert "microwave safe" in answer(api, api.submit("shop_clerk", "Is the teapot dishwasher safe?"))
    assert "stand-in, not a model" in answer(api, api.submit("shop_clerk", "Write a poem"))


def test_it_serves_streamable_http(demo, tmp_path):
    async def visit():
        async with Client(f"http://127.0.0.1:{port}/mcp") as client:
            assert (await client.call_tool("lookup_order", {"order_id": 1001})).data["item"] == "Desk lamp"
            with pytest.raises(ToolError, match="already shipped"):
                await client.call_tool("cancel_order", {"order_id": 1001, "reason": "Late"})

    port, log = free_port(), tmp_path / "shop.log"
    command = [*MANAGE, "shop_mcp", "--port", port]
    server = Process(command, log, ready=lambda _: "/mcp" in log.read_text(), env=demo.env)
    try:
        server.start()
        asyncio.run(visit())
    finally:
        server.kill()
