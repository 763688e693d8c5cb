"""http.client, and so urllib. A request is collected from its parts, and passes the gate once it is complete."""

import http.client
import io
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from types import SimpleNamespace
from typing import Any

from ....protocol.doubt import leaves_doubt
from ...wrapping import Function, wrap
from ..callers import find_caller
from .gate import gate_for, must_read
from .messages import (
    MAX_BUFFERED_BYTES,
    HttpRequest,
    HttpResponse,
    buffer,
    chunks_of,
    header,
    text_pairs,
)

_PENDING, _REPLY = "_agentops_pending", "_agentops_reply"
_IDLE_SECONDS = 1  # After which a server may have closed the connection.
_originals = SimpleNamespace(**vars(http.client.HTTPConnection))


@dataclass
class _Pending:
    method: str
    target: str
    options: tuple[tuple[Any, ...], dict[str, Any]]  # Of `putrequest`.
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: Any = field(default_factory=lambda: SpooledTemporaryFile(MAX_BUFFERED_BYTES))  # noqa: SIM115
    began_at: float = field(default_factory=time.monotonic)
    was_sent: bool = False  # Then the server may have closed the connection already.

    @property
    def is_chunked(self) -> bool:
        return "chunked" in header(self.headers, "transfer-encoding").lower()

    def chunks(self, *, framed: bool) -> Iterator[bytes]:
        self.body.seek(0)
        source = self.body
        if framed:  # By the caller.
            head = [("Transfer-Encoding", "chunked")]
            source = parsed(HttpResponse(200, "OK", head, chunks_of(self.body, "")), "POST", framed=True)
        return chunks_of(source, "")


class _Reader(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes], response: HttpResponse) -> None:
        self._parts, self._response, self._rest = parts, response, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._rest = self._rest or memoryview(next(self._parts, b""))
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._response.close()


def parsed(response: HttpResponse, method: str, *, framed: bool = False) -> http.client.HTTPResponse:
    """With `framed`, the chunks have their framing already."""
    chunks: Any = filter(None, response.chunks)  # type: ignore[arg-type]
    body = chunks if framed else map(response.framed, itertools.chain(chunks, [b""]))
    file = io.BufferedReader(_Reader(itertools.chain([response.head], body), response))
    socket: Any = SimpleNamespace(makefile=lambda *args, **options: file)
    made = http.client.HTTPResponse(socket, method=method)
    made.begin()
    return made


def _putrequest(
    original: Function, connection: Any, /, method: str, url: str, *args: Any, **options: Any
) -> None:
    vars(connection).pop(_PENDING, None)
    # urllib3 connects before it sends, so it has an adapter of its own.
    of_urllib3 = any(cls.__module__.endswith("urllib3.connection") for cls in type(connection).__mro__)
    if of_urllib3 or find_caller() is None:
        return original(connection, method, url, *args, **options)
    vars(connection)[_PENDING] = _Pending(method, url or "/", (args, options))
    return None


def _putheader(original: Function, connection: Any, /, name: Any, *values: Any) -> None:
    if (pending := vars(connection).get(_PENDING)) is None:
        return original(connection, name, *values)
    pairs = text_pairs((name, value) for value in values or [""])
    return pending.headers.append((pairs[0][0], "\r\n\t".join(value for _, value in pairs)))


def _endheaders(
    original: Function, connection: Any, /, message_body: Any = None, *, encode_chunked: bool = False
) -> None:
    if (pending := vars(connection).get(_PENDING)) is None:
        return original(connection, message_body, encode_chunked=encode_chunked)
    return _collect(connection, pending, message_body, is_last=encode_chunked and message_body is not None)


def _send(original: Function, connection: Any, /, data: Any) -> None:
    if (pending := vars(connection).get(_PENDING)) is None:
        return original(connection, data)
    return _collect(connection, pending, data, is_last=False)


def _collect(connection: Any, pending: _Pending, data: Any, *, is_last: bool) -> None:
    for chunk in chunks_of(data, "latin-1"):
        pending.body.write(chunk)
    if pending.is_chunked and not is_last:
        pending.body.seek(max(0, pending.body.tell() - 5))
        is_complete = pending.body.read() == b"0\r\n\r\n"
    else:
        length = header(pending.headers, "content-length").strip()
        is_complete = is_last or pending.body.tell() >= int(length or 0)
    if is_complete:
        del vars(connection)[_PENDING]
        _request(connection, pending, framed=pending.is_chunked and not is_last)


def _request(connection: Any, pending: _Pending, *, framed: bool) -> None:
    def send(request: HttpRequest | None = None) -> None:
        if connection.sock and (pending.was_sent or time.monotonic() - pending.began_at > _IDLE_SECONDS):
            connection.close()
        pending.was_sent = True
        is_changed = request is not None and request is not whole
        target = (
            pending.target.replace(whole.parts.path, request.parts.path)
            if request and is_changed
            else pending.target
        )
        _originals.putrequest(connection, pending.method, target, *pending.options[0], **pending.options[1])
        for name, value in request.headers if request else pending.headers:
            _originals.putheader(connection, name, value)
        body = request.body if request and is_changed else pending.chunks(framed=framed)
        _originals.endheaders(connection, body, encode_chunked=pending.is_chunked and not is_changed)

    def transmit(request: HttpRequest) -> HttpResponse:
        try:
            send(request)
            response = _originals.getresponse(connection)
        except BaseException:
            connection.close()  # So that it can be sent again.
            raise
        headers = text_pairs(response.headers.raw_items())
        return HttpResponse(response.status, response.reason, headers, _body_of(response), response.close)

    head = whole = HttpRequest(pending.method, _url(connection, pending.target), pending.headers)
    if caller := must_read(head):
        whole = HttpRequest(head.method, head.url, head.headers, *buffer(pending.chunks(framed=framed)))
    if not (caller and (gate := gate_for(caller, whole, PermissionError))):
        return send()
    try:
        vars(connection)[_REPLY] = parsed(gate.send(transmit), pending.method)
    except Exception as error:
        if not leaves_doubt(error):
            raise
        vars(connection)[_REPLY] = error  # On its own, it would come from `getresponse`.
    return None


def _body_of(response: http.client.HTTPResponse) -> Iterator[bytes]:
    yield from iter(lambda: response.read1(1 << 16), b"")
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)


def _url(connection: Any, target: str) -> str:
    if "://" in target.partition("?")[0] and not target.startswith("/"):  # For a proxy.
        return target
    host = connection._tunnel_host or connection.host
    port = connection._tunnel_port if connection._tunnel_host else connection.port
    return url_of("https" if connection.default_port == 443 else "http", host, port, target)


def url_of(scheme: str, host: str, port: int | None, target: str) -> str:
    host = f"[{host}]" if ":" in host and "[" not in host else host
    is_usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}{'' if is_usual else f':{port}'}/{target.removeprefix('/')}"


def _getresponse(original: Function, connection: Any, /) -> Any:
    if pending := vars(connection).pop(_PENDING, None):  # Its body is shorter than it has announced.
        _request(connection, pending, framed=pending.is_chunked)
    if isinstance(reply := vars(connection).pop(_REPLY, None), Exception):
        raise reply
    return reply or original(connection)


def install(module: Any) -> None:
    wrappers: list[Function] = [_putrequest, _putheader, _endheaders, _send, _getresponse]
    for wrapper in wrappers:
        wrap(module.HTTPConnection, wrapper.__name__.removeprefix("_"), wrapper)
