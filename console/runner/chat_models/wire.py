"""Listens to the HTTP traffic of one attempt at a model call, for what LangChain drops.

That is the usage of embeddings, caches and searches, some errors' headers, and the bytes that make no chunk.
"""

import json
import re
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any

from ..run import Pause

_STREAMS = ("text/event-stream", "application/x-ndjson")
_HAS_USAGE = re.compile(rb'"usage(Metadata)?":\s*\{|eval_count"')

_current: ContextVar["Wire | None"] = ContextVar("agentops_wire", default=None)


@dataclass(eq=False)
class Wire:
    address: str
    read_timeout: float  # For a client that has none, or a thread would wait for ever on an abandoned call.
    headers: dict[str, str] = field(default_factory=dict)  # They replace the client's own, at `address`.
    last_byte_at: float = field(default_factory=time.monotonic)
    closed: bool = False
    bodies: dict[Any, list[bytes]] = field(default_factory=dict)  # By httpx's response.

    def listen(self, context: Context) -> None:
        """Hear the requests that are made in this context."""
        for name in ("httpx", "httpx2"):
            if module := sys.modules.get(name):
                _patch(module)
        if self.headers and (aiohttp := sys.modules.get("aiohttp")):
            _patch_aiohttp(aiohttp)
        context.run(_current.set, self)

    def close(self) -> None:
        """A thread that reads a stalled stream cannot be cancelled, but it ends when its stream is closed."""
        self.closed = True
        for response in list(self.bodies):
            if not response.is_closed:
                with suppress(RuntimeError):  # An asynchronous one, which ends with its coroutine.
                    response.close()

    @property
    def streamed(self) -> bool:
        return any(map(_is_stream, list(self.bodies)))

    @property
    def last_headers(self) -> Any:
        return next((response.headers for response in reversed(list(self.bodies))), {})

    def usage_reports(self) -> list[dict[str, Any]]:
        """Return each reply's usage in the provider's words, and its `model`. Later counts replace earlier ones."""
        reports = []
        for response, parts in list(self.bodies.items()):
            body = b"".join(parts)
            report: dict[str, Any] = {}
            for text in filter(_HAS_USAGE.search, body.splitlines() if _is_stream(response) else [body]):
                with suppress(ValueError, AttributeError):  # It was cut off, or is in no format that we know.
                    report |= usage_report(json.loads(text.removeprefix(b"data:")))
            reports.append(report)
        return list(filter(None, reports))

    def events(self, holding: bytes = b"") -> Iterator[dict[str, Any]]:
        """Yield the events of the last stream whose text holds these bytes."""
        streams = [parts for response, parts in list(self.bodies.items()) if _is_stream(response)]
        for line in b"".join(streams[-1]).splitlines() if streams else ():
            if line.startswith(b"data:") and holding in line:
                with suppress(ValueError):  # Such as OpenAI's `[DONE]`.
                    if isinstance(event := json.loads(line.removeprefix(b"data:")), dict):
                        yield event

    def headers_for(self, url: object) -> dict[str, str]:
        return self.headers if self.headers and f"{url}/".startswith(f"{self.address.rstrip('/')}/") else {}

    def prepare(self, request: Any) -> None:
        request.headers.update(self.headers_for(request.url))
        timeouts = request.extensions.get("timeout")
        if timeouts and timeouts.get("read") is None:
            request.extensions["timeout"] = timeouts | {"read": self.read_timeout}

    def receive(self, response: Any, data: bytes) -> bytes:
        self.last_byte_at = time.monotonic()
        self.bodies[response].append(data)
        return data


def _is_stream(response: Any) -> bool:
    return response.headers.get("content-type", "").startswith(_STREAMS)


def usage_report(document: dict[str, Any]) -> dict[str, Any]:
    opening = document["message"] if document.get("type") == "message_start" else {}
    usage = opening.get("usage") or document.get("usage") or document.get("usageMetadata")
    usage = usage or {key: document.get(key) for key in ("prompt_eval_count", "eval_count")}
    usage = usage | {"model": opening.get("model") or document.get("model") or document.get("modelVersion")}
    return {key: value for key, value in usage.items() if value is not None}


def _open_wire() -> Wire | None:
    """A background job that the call has started inherits its context, and is none of its business."""
    wire = _current.get()
    return None if wire is None or wire.closed else wire


@cache
def _patch(httpx: Any) -> None:
    def sending(original: Any) -> Any:
        @wraps(original)
        def send(client: Any, request: Any, **options: Any) -> Any:
            if wire := _open_wire():
                wire.prepare(request)
            return original(client, request, **options)

        return send

    def reading(original: Any, tap: Any) -> Any:
        @wraps(original)
        def read(response: Any, *args: Any, **options: Any) -> Any:
            parts = original(response, *args, **options)
            if (wire := _open_wire()) is None or response in wire.bodies:
                return parts
            wire.bodies[response], wire.last_byte_at = [], time.monotonic()
            return tap(wire, response, parts)

        return read

    httpx.Client.send, httpx.AsyncClient.send = sending(httpx.Client.send), sending(httpx.AsyncClient.send)
    httpx.Response.iter_bytes = reading(httpx.Response.iter_bytes, _tap)
    httpx.Response.aiter_bytes = reading(httpx.Response.aiter_bytes, _atap)


@cache
def _patch_aiohttp(aiohttp: Any) -> None:
    """Gemini's asynchronous client prefers it to httpx, where it is installed."""
    original = aiohttp.ClientSession.request

    @wraps(original)
    def request(session: Any, method: str, url: Any, **options: Any) -> Any:
        if (wire := _open_wire()) and (headers := wire.headers_for(url)):
            options["headers"] = {**(options.get("headers") or {}), **headers}
        return original(session, method, url, **options)

    aiohttp.ClientSession.request = request


def _tap(wire: Wire, response: Any, parts: Iterator[bytes]) -> Iterator[bytes]:
    for data in parts:
        if wire.closed:
            raise Pause
        yield wire.receive(response, data)


async def _atap(wire: Wire, response: Any, parts: Any) -> AsyncIterator[bytes]:
    async with aclosing(parts):
        async for data in parts:
            yield wire.receive(response, data)
