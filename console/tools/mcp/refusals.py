"""Notices that a server has refused the credentials of a request.

The SDK hides the status: over streamable HTTP it reports a general error, and over SSE the request is never answered.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from console.protocol.doubt import exception_chain

_STATUSES = (401, 403)


class CredentialsRefused(Exception):
    """The server has not carried the request out."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass
class _Watch:
    methods: tuple[str, ...]
    timeout: asyncio.Timeout | None = None
    status: int = 0


# The SDK sends a request in its caller's context, which tells concurrent calls apart.
_watch: ContextVar[_Watch | None] = ContextVar("mcp_watch", default=None)


@asynccontextmanager
async def raising_if_refused(*methods: str) -> AsyncIterator[None]:
    """End the block with `CredentialsRefused` as soon as its request with one of these methods is refused."""
    token = _watch.set(watch := _Watch(methods))
    try:
        async with asyncio.timeout(None) as watch.timeout:
            yield
    except Exception as error:
        if status := watch.status or _status_of_stream(error):
            raise CredentialsRefused(status) from None
        raise
    finally:
        watch.timeout = None
        _watch.reset(token)


async def note_refusal(response: Any) -> None:
    """A hook for the responses of an HTTP client."""
    watch, request = _watch.get(), response.request
    if response.status_code not in _STATUSES or request.method != "POST" or not (watch and watch.timeout):
        return
    if json.loads(await request.aread()).get("method") in watch.methods and not watch.status:
        watch.status = response.status_code
        watch.timeout.reschedule(0)


def _status_of_stream(error: Exception) -> int:
    """The request that opens an SSE stream is the only one whose error has its response."""
    responses = (getattr(each, "response", None) for each in exception_chain(error))
    statuses = (getattr(response, "status_code", 0) for response in responses)
    return next((status for status in statuses if status in _STATUSES), 0)
