"""Django's ASGI handler, for a project whose middleware and views are all synchronous."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import IO, Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import connections
from django.http import HttpResponseBase, StreamingHttpResponse
from django.urls import set_script_prefix

# Threads start on demand. Requests that wait for the database must leave one for /healthz.
_threads = ThreadPoolExecutor(1000, "request")


class OpenResponse(StreamingHttpResponse):
    """`on_disconnect` is called if the client leaves before the end, and not if this server shuts down."""

    def __init__(
        self, *args: Any, on_disconnect: Callable[[], Awaitable[None]] | None = None, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.on_disconnect = on_disconnect


class Handler(ASGIHandler):
    """Runs a whole request in one pool thread. Django's own starts a thread and switches to it repeatedly.

    The thread and its connection are released when the view returns, so an open stream holds neither.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        with body:
            response = await asyncio.wrap_future(_threads.submit(Context().run, self._respond, scope, body))
        if response.streaming:
            await self._stream(response, receive, send)
        else:
            await self.send_response(response, send)

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        request, error_response = self.create_request(scope, body)
        response: Any = self.get_response(request) if request else error_response
        if response.streaming:
            response.block_size = self.chunk_size
            connections.close_all()
        else:
            response.close()
        return response

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        async with ThreadSensitiveContext():
            sending, disconnect = (
                asyncio.create_task(self.send_response(response, send)),
                asyncio.create_task(receive()),
            )
            try:
                await asyncio.wait([sending, disconnect], return_when=asyncio.FIRST_COMPLETED)
                if not sending.done() and (on_disconnect := getattr(response, "on_disconnect", None)):
                    await on_disconnect()
            finally:
                disconnect.cancel()
                sending.cancel()
                try:
                    with suppress(asyncio.CancelledError):
                        await sending
                finally:
                    await sync_to_async(response.close)()
