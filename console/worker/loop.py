import asyncio
from functools import cache

from console.runner.loops import start_loop


@cache
def worker_loop() -> asyncio.AbstractEventLoop:
    """The event loop that talks to the runners. It runs no graph's code and no query."""
    return start_loop("runners")
