"""One long-lived connection to an MCP server, rebuilt when it dies. It runs on a dedicated event loop."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from console.models import McpServer
from console.protocol.doubt import describe_error, exception_chain
from console.protocol.values import digest, sanitize_value
from console.queries.mcp_servers import config_of
from console.tools.mcp.refusals import CredentialsRefused, note_refusal, raising_if_refused
from console.tools.mcp.transports import transport_to

if TYPE_CHECKING:
    from fastmcp import Client

T = TypeVar("T")

CONNECT_TIMEOUT_SECONDS = 60  # npx and uvx may first download the server.
LIST_TIMEOUT_SECONDS = 10
_CLOSED = "Its connection has been closed."


class Unreachable(Exception):
    """The server cannot be reached, or refuses the credentials, so no request was carried out."""

    def __init__(self, message: str, *, refused: bool = False) -> None:
        super().__init__(message)
        self.refused = refused


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcp", daemon=True).start()
    return loop


_loop_lock = threading.Lock()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _loop_lock:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop)


class Connection:
    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.listing: dict[str, Any] | None = None
        self.listing_digest = ""  # Of its tools, and of whether it has resources and prompts.
        self.connect_count = 0
        self.server_errors = 0  # Count of 5xx responses, which the SDK does not distinguish from 4xx.
        self.refused = False  # Whether the last probe failed because of the credentials.
        self.stale = True  # If set, probe the server without waiting for the next interval.
        # One handler per call in flight, for the questions that an older server asks during a call.
        self.question_handlers: list[Any] = []
        self.call_lock: asyncio.Lock | None = None
        self._client: Client[Any] | None = None
        self._connecting: asyncio.Task[str | CredentialsRefused] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self._closed = False
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115

    async def client(self) -> "Client[Any]":
        """Return a connected client, or raise `Unreachable`."""
        if self._client and not self._client.is_connected():
            await self.drop(self._client)
        while self._client is None:
            # Callers share one attempt, which continues if one is cancelled, so no program starts twice.
            if self._connecting is None or self._connecting.done():
                # An empty context, so that the connection holds no reference to the caller's task.
                self._connecting = asyncio.get_running_loop().create_task(self._connect(), context=Context())
            await asyncio.wait([attempt := self._connecting])
            cause = _CLOSED if attempt.cancelled() else attempt.result()
            if isinstance(cause, CredentialsRefused):
                raise Unreachable(self._describe_refusal(cause), refused=True)
            if cause:
                raise Unreachable(f"The MCP server “{self.server}” cannot be reached. {cause}")
        return self._client

    async def drop(self, client: "Client[Any] | None" = None) -> None:
        """Close the connection and end its child process."""
        client = client or self._client
        if client is self._client:
            self._client, self.stale = None, True
        with suppress(Exception):
            if client:
                await asyncio.wait_for(client.close(), 10)

    async def after_refusal(self, client: "Client[Any]", refusal: CredentialsRefused) -> str:
        """Return what to say of it. SSE sends no more after a refusal, so later calls get a new connection."""
        from fastmcp.client.transports import SSETransport

        self.stale = True
        if isinstance(client.transport, SSETransport) and client is self._client:
            # Calls in flight still get their answers on its stream, and closing it would put them in doubt.
            self._client = None
            closing = asyncio.create_task(
                self._drop_after([*self.question_handlers], client), context=Context()
            )
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
        return self._describe_refusal(refusal)

    async def _drop_after(self, calls: list[Any], client: "Client[Any]") -> None:
        while any(each in self.question_handlers for each in calls):
            await asyncio.sleep(0.2)
        await self.drop(client)

    async def close_when_idle(self) -> None:
        """Close the connection once its calls have finished."""
        while self.question_handlers:
            await asyncio.sleep(0.2)
        await self.close()

    async def close(self) -> None:
        """Close the connection now, permanently."""
        self._closed = True
        if self._connecting and self._connecting.cancel():
            await asyncio.wait([self._connecting])
        await self.drop()

    async def probe(self) -> dict[str, Any] | str:
        """Return the server's listing, or an error message."""
        cause, self.refused = "", False
        for _ in range(2):  # The second try has a new connection.
            connect_count = self.connect_count
            try:
                client = await self.client()
                self.stale = False
                if self.connect_count == connect_count:
                    async with raising_if_refused("tools/list"):
                        await self._refresh_listing(client)
                return self.listing or {}
            except Unreachable as error:
                self.stale, self.refused = False, error.refused
                return str(error)
            except CredentialsRefused as refusal:
                cause = await self.after_refusal(client, refusal)
                self.stale, self.refused = False, True
                return cause
            except Exception as error:
                cause = self._describe_error(error)
                if isinstance(error, TimeoutError) and self.question_handlers:
                    break  # It may only be busy, and disconnecting would put an action in doubt.
                await self.drop()
        return f"The MCP server “{self.server}” does not answer. {cause}"

    async def _connect(self) -> str | CredentialsRefused:
        from fastmcp import Client

        if self._closed:
            return _CLOSED
        client = None
        try:
            self._stderr.seek(0)
            self._stderr.truncate()
            transport = transport_to(self.server, self._http_client, self._stderr)
            client = Client(
                transport, elicitation_handler=self._on_elicitation, message_handler=self._on_message
            )
            async with raising_if_refused("initialize", "tools/list"):
                async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
                    await client.__aenter__()
                await self._refresh_listing(client)
        except (Exception, asyncio.CancelledError) as error:
            if client:
                await self.drop(client)
            if isinstance(error, CredentialsRefused):
                return error
            return self._describe_error(error) if isinstance(error, Exception) else _CLOSED
        self._client, self.connect_count = client, self.connect_count + 1
        return ""

    async def _refresh_listing(self, client: "Client[Any]") -> None:
        self.listing = found = config_of(self.server).filter_tools(await _fetch_listing(client))
        self.listing_digest = digest(found["tools"], bool(found["resources"]), bool(found["prompts"]))

    def _http_client(self, headers: Any = None, timeout: Any = None, auth: Any = None, **_: Any) -> Any:
        from mcp.shared._httpx_utils import create_mcp_http_client

        async def count(response: Any) -> None:
            self.server_errors += response.status_code >= 500

        client = create_mcp_http_client(headers, timeout, auth)
        client.timeout.read = None  # A call has its tool's time limit.
        client.event_hooks["response"].extend([count, note_refusal])
        return client

    def _describe_refusal(self, refusal: CredentialsRefused) -> str:
        cause = "is missing, wrong or expired" if refusal.status == 401 else "does not allow this"
        return (
            f"The MCP server “{self.server}” refused access (HTTP {refusal.status}): the token {cause}. "
            "An admin can replace it under MCP servers."
        )

    def _describe_error(self, error: Exception) -> str:
        descriptor = self._stderr.fileno()
        stderr_tail = os.pread(descriptor, 600, max(os.fstat(descriptor).st_size - 600, 0)).decode(
            errors="replace"
        )
        root = [each for each in exception_chain(error) if isinstance(each, Exception) and str(each)][
            -1:
        ] or [error]
        return describe_error(root[0]) + (
            f"\nIts last output: {stderr_tail.strip()}" if stderr_tail.strip() else ""
        )

    async def _on_message(self, message: Any) -> None:
        if str(getattr(message, "method", "")).endswith("list_changed"):
            self.stale = True

    async def _on_elicitation(self, message: str, response_type: Any, params: Any, context: Any) -> Any:
        if len(self.question_handlers) != 1:
            self.call_lock = self.call_lock or asyncio.Lock()
            raise RuntimeError("The question cannot be matched to one call. Make the call again.")
        return await self.question_handlers[0](params)


async def _fetch_listing(client: "Client[Any]") -> dict[str, Any]:
    capabilities = client.server_capabilities
    found: dict[str, list[Any]] = {"tools": [], "resources": [], "prompts": []}
    async with asyncio.timeout(LIST_TIMEOUT_SECONDS):
        if not capabilities or capabilities.tools:
            found["tools"] = await client.list_tools(cache_mode="refresh")
        # Many servers advertise these capabilities without implementing the method.
        for kind, fetch in (
            ("resources", client.list_resources),
            ("resources", client.list_resource_templates),
            ("prompts", client.list_prompts),
        ):
            with suppress(Exception):
                found[kind] += (await fetch())[:200] if getattr(capabilities, kind, None) else []
    return {
        kind: [
            sanitize_value(item.model_dump(mode="json", by_alias=True, exclude_none=True)) for item in items
        ]
        for kind, items in found.items()
    }
