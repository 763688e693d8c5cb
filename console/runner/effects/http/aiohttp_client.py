"""aiohttp. Its responses can only be parsed from a connection, so ours are served to it over a pair of sockets."""

import asyncio
import socket
from contextlib import suppress
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from ...run import Pause
from ...wrapping import Function, wrap
from .gate import gate_for, is_action, must_read
from .messages import MAX_BUFFERED_BYTES, HttpRequest, HttpResponse, abuffer, header, text_pairs, without

_has_passed: ContextVar[bool] = ContextVar("agentops_aiohttp_has_passed", default=False)
_is_sending_action: ContextVar[bool] = ContextVar("agentops_aiohttp_sends_action", default=False)
_OF_ONE_ORIGIN = ("authorization", "proxy-authorization", "cookie")
_REDIRECTS = (301, 302, 303, 307, 308)
_DRAIN_SECONDS = 0.5  # aiohttp drops what is unread when it finds a body cut off.
_serving: set[asyncio.Task[None]] = set()


def install(aiohttp: Any) -> None:
    from yarl import URL

    class Connector(aiohttp.BaseConnector):
        def __init__(self, sock: socket.socket) -> None:
            super().__init__(force_close=True)
            self._sock = sock

        async def _create_connection(self, *args: Any, **options: Any) -> Any:
            return (await self._loop.create_connection(self._factory, sock=self._sock))[1]

    async def body_of(session: Any, options: dict[str, Any]) -> tuple[bytes, bool, str]:
        """Return its start, whether that is all, and its type. `options` then has a body that is unread."""
        data = options.get("data")
        if options.get("json") is not None:
            return session.json_serialize(options["json"]).encode(), True, "application/json"
        if data is None:
            return b"", True, ""
        if hasattr(data, "__aiter__"):
            start, is_whole = await abuffer(rest := aiter(data))
            options["data"] = start if is_whole else _chain(start, rest)
            return start, is_whole, ""
        try:
            payload = (
                data() if isinstance(data, aiohttp.FormData) else aiohttp.get_payload(data, disposition=None)
            )
        except aiohttp.payload.LookupError:
            payload = aiohttp.FormData(data)()
        if (payload.size or 0) > MAX_BUFFERED_BYTES:
            options["data"] = payload
            return b"", False, payload.content_type
        parts: list[bytes] = []

        async def write(chunk: bytes, **_: Any) -> None:
            parts.append(bytes(chunk))

        await payload.write(SimpleNamespace(write=write))
        options["data"] = aiohttp.BytesPayload(body := b"".join(parts), content_type=payload.content_type)
        return body, True, payload.content_type

    async def request(
        original: Function, session: Any, /, method: str, str_or_url: Any, **options: Any
    ) -> Any:
        async def transmit(ours: HttpRequest) -> HttpResponse:
            changes: dict[str, Any] = dict.fromkeys(
                ("raise_for_status", "auto_decompress", "allow_redirects"), False
            )
            if ours is not whole:
                changes |= {"data": ours.body, "json": None, "params": None, "headers": ours.headers}
            if getattr(session, "_retry_connection", False) is True:
                session._retry_connection = _UnlessAction()
            token = _is_sending_action.set(is_action())
            try:
                response = await original(
                    session, method, str_or_url if ours is whole else ours.url, **options | changes
                )
            finally:
                _is_sending_action.reset(token)
            headers, chunks = text_pairs(response.raw_headers), aiter(response.content.iter_any())
            return HttpResponse(
                response.status, response.reason or "", headers, chunks, lambda: _release(response)
            )

        if _has_passed.get():
            return await original(session, method, str_or_url, **options)
        url = session._build_url(str_or_url) if hasattr(session, "_build_url") else URL(str_or_url)
        url = (
            getattr(url, "extend_query", url.update_query)(options["params"])
            if options.get("params")
            else url
        )
        headers = _pairs(options.get("headers"))
        headers += without(text_pairs(session.headers.items()), *(name.lower() for name, _ in headers))
        if (caller := must_read(HttpRequest(method.upper(), str(url), headers))) is None:
            return await original(session, method, str_or_url, **options)
        body, is_whole, content_type = await body_of(session, options)
        headers += (
            [("Content-Type", content_type)] if content_type and not header(headers, "content-type") else []
        )
        whole = HttpRequest(method.upper(), str(url), headers, body, is_whole)
        if (gate := gate_for(caller, whole, aiohttp.ClientError)) is None:
            return await original(session, method, str_or_url, **options)
        response = await their_response(await gate.asend(transmit), session, whole, options)
        if (
            response.status in _REDIRECTS
            and "location" in response.headers
            and options.get("allow_redirects", True)
        ):
            return await follow(session, response, options)
        check = options.get("raise_for_status")
        if callable(check := session.raise_for_status if check is None else check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    async def follow(session: Any, response: Any, options: dict[str, Any]) -> Any:
        """Each hop is a call, as with the other clients, so that its cookies are recorded and its host is judged."""
        await response.read()
        if (hops_left := options.get("max_redirects", 10)) == 1:
            raise aiohttp.TooManyRedirects(response.request_info, (response,))
        method, url = (
            response.method,
            response.url.join(URL(response.headers["location"], encoded=not session.requote_redirect_url)),
        )
        options, dropped = options | {"params": None, "max_redirects": max(hops_left - 1, 0)}, []
        if (response.status == 303 and method != "HEAD") or (response.status < 303 and method == "POST"):
            method, options, dropped = "GET", options | {"data": None, "json": None}, ["content-length"]
        if url.origin() != response.url.origin():
            options, dropped = options | {"auth": None, "cookies": None}, [*dropped, *_OF_ONE_ORIGIN]
            # The session's own would be added again, so they are emptied.
            options["headers"] = without(_pairs(options.get("headers")), *dropped)
            options["headers"] += [(name, "") for name in _OF_ONE_ORIGIN if name in session.headers]
        else:
            options["headers"] = without(_pairs(options.get("headers")), *dropped)
        last = await session._request(method, url, **options)
        last._history = (response, *last._history)
        return last

    async def their_response(
        ours: HttpResponse, session: Any, sent: HttpRequest, options: dict[str, Any]
    ) -> Any:
        near, far = socket.socketpair()
        chosen = {name: options.get(name) for name in ("auto_decompress", "read_bufsize")}
        stand_in = aiohttp.ClientSession(
            connector=Connector(near),
            cookie_jar=session.cookie_jar,
            response_class=session._response_class,
            auto_decompress=session.auto_decompress,
            read_bufsize=session._read_bufsize,
            max_line_size=1 << 20,
            max_field_size=1 << 20,
            timeout=aiohttp.ClientTimeout(),  # The live response has the caller's.
        )
        theirs: list[Any] = []
        _serving.add(serving := asyncio.create_task(_serve(ours, far, stand_in, theirs)))
        serving.add_done_callback(_serving.discard)
        token = _has_passed.set(True)
        try:
            theirs.append(await stand_in.request(sent.method, sent.url, allow_redirects=False, **chosen))
            return theirs[0]
        finally:
            _has_passed.reset(token)

    wrap(aiohttp.ClientSession, "_request", request)


class _UnlessAction:
    """A session's `_retry_connection`, by which aiohttp from 3.10 sends a DELETE again if the connection drops."""

    def __bool__(self) -> bool:
        return not _is_sending_action.get()


def _pairs(headers: Any) -> list[tuple[str, str]]:
    return text_pairs(headers.items() if hasattr(headers, "items") else headers or ())


def _release(response: Any) -> None:
    response.release()  # What it returns is no coroutine, though it can be awaited.


async def _chain(start: bytes, rest: Any) -> Any:
    yield start
    async for chunk in rest:
        yield chunk


async def _serve(response: HttpResponse, sock: socket.socket, session: Any, theirs: list[Any]) -> None:
    """Ends when the caller has read the response, or has let go of it."""

    async def write() -> None:
        try:
            writer.write(response.head)
            async for chunk in response.achunks():
                writer.write(response.framed(chunk) if chunk else b"")
                await writer.drain()
            writer.write(response.framed(b""))
        except (Exception, Pause) as error:
            # A pause has latched the node, so a body that is cut off will do.
            await asyncio.sleep(_DRAIN_SECONDS)
            if theirs and isinstance(error, Exception):
                theirs[0].content.set_exception(error)
                return
        with suppress(OSError, RuntimeError):
            writer.write_eof()

    reader, writer = await asyncio.open_connection(sock=sock)
    writing = None
    try:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await reader.readuntil(b"\r\n\r\n")
            writing = asyncio.create_task(write())
            await reader.read()
    finally:
        if writing:
            writing.cancel()
        writer.close()
        await response.aclose()
        await session.close()
