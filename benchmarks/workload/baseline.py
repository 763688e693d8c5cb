"""The bare graph on the stock AsyncPostgresSaver. Each line of input asks for a batch, and gets its seconds."""

import asyncio
import json
import sys
import time
from uuid import uuid4

from graph import build
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver


async def main(url):
    async with AsyncPostgresSaver.from_conn_string(url) as saver:
        await saver.setup()
        graph = build(saver)

        async def one(wish, room):
            async with room:
                config = {"configurable": {"thread_id": str(uuid4())}}
                await graph.ainvoke({"messages": [("user", json.dumps(wish))]}, config, durability="sync")

        while line := await asyncio.to_thread(sys.stdin.readline):
            tasks, at_once, wish = json.loads(line)
            room, began = asyncio.Semaphore(at_once), time.monotonic()
            await asyncio.gather(*(one(wish, room) for _ in range(tasks)))
            print(time.monotonic() - began, flush=True)


asyncio.run(main(sys.argv[1]))
