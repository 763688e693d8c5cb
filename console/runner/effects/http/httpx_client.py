"""httpx and httpx2, at their network transports: each redirect is a request, and a mock transport is none."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from ...wrapping import Function, wrap
from .gate import gate_for, must_read
from .messages import HttpRequest, HttpResponse, abuffer, buffer, text_pairs


def _head(request: Any) -> HttpRequest:
    return HttpRequest(request.method, str(request.url), text_pairs(request.headers.raw))


def _raw(headers: list[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in headers]


def _ours(response: Any, chunks: Any, close: Any) -> HttpResponse:
    headers = text_pairs(response.headers.raw)
    return HttpResponse(
        response.status_code, response.reason_phrase, headers, chunks, close, original=response
    )


def install(httpx: Any) -> None:
    class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
        def __init__(self, start: bytes, rest: Any, response: HttpResponse | None = None) -> None:
            self._start, self._rest, self._response = start, rest, response

        def __iter__(self) -> Iterator[bytes]:
            yield from filter(None, [self._start])
            for chunk in self._rest:  # noqa: UP028 Closing this generator must not close that one.
                yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            if self._start:
                yield self._start
            async for chunk in self._response.achunks() if self._response else self._rest:
                yield chunk

        def close(self) -> None:
            if self._response:
                self._response.close()

        async def aclose(self) -> None:
            if self._response:
                await self._response.aclose()

    def their_request(ours: HttpRequest, request: Any, rest: Any) -> Any:
        stream = httpx.ByteStream(ours.body) if ours.is_whole else Stream(ours.body, rest)
        return httpx.Request(
            ours.method, ours.url, headers=_raw(ours.headers), stream=stream, extensions=request.extensions
        )

    def their_response(ours: HttpResponse) -> Any:
        made_up = {"http_version": b"HTTP/1.1", "reason_phrase": ours.reason.encode("latin-1", "replace")}
        extensions = ours.original.extensions if ours.original else made_up
        stream = Stream(b"", ours.chunks, ours)
        return httpx.Response(ours.status, headers=_raw(ours.headers), stream=stream, extensions=extensions)

    def handle(original: Function, transport: Any, /, request: Any) -> Any:
        def transmit(ours: HttpRequest) -> HttpResponse:
            response = original(transport, their_request(ours, request, rest))
            return _ours(response, iter(response.stream), response.stream.close)

        if (caller := must_read(head := _head(request))) is None:
            return original(transport, request)
        whole = HttpRequest(head.method, head.url, head.headers, *buffer(rest := iter(request.stream)))
        if gate := gate_for(caller, whole, httpx.RequestError):
            return their_response(gate.send(transmit))
        return original(transport, their_request(whole, request, rest))

    async def ahandle(original: Function, transport: Any, /, request: Any) -> Any:
        async def transmit(ours: HttpRequest) -> HttpResponse:
            response = await original(transport, their_request(ours, request, rest))
            return _ours(response, aiter(response.stream), response.stream.aclose)

        if (caller := must_read(head := _head(request))) is None:
            return await original(transport, request)
        whole = HttpRequest(
            head.method, head.url, head.headers, *await abuffer(rest := aiter(request.stream))
        )
        if gate := gate_for(caller, whole, httpx.RequestError):
            return their_response(await gate.asend(transmit))
        return await original(transport, their_request(whole, request, rest))

    wrap(httpx.HTTPTransport, "handle_request", handle)
    wrap(httpx.AsyncHTTPTransport, "handle_async_request", ahandle)
