"""A request and a response, in the same form for every client."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import SplitResult, urlsplit

import httpx

Headers = list[tuple[str, str]]

MAX_BUFFERED_BYTES = 32 << 20  # Of a request's body. The rest is sent as it is read.
_FRAMING = ("content-length", "transfer-encoding")


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def without(headers: Headers, *names: str) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def text_pairs(pairs: Iterable[tuple[Any, Any]]) -> Headers:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return [(text(name), text(value)) for name, value in pairs]


def decoded(headers: Headers, body: bytes) -> bytes | None:
    """Return the body without its content encoding, or None if that cannot be undone."""
    if not (encoding := header(headers, "content-encoding")):
        return body
    try:
        plain = httpx.Response(200, headers={"content-encoding": encoding}, content=body).content
    except httpx.DecodingError:
        return None
    return plain if plain != body or encoding == "identity" or not body else None


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Headers
    body: bytes = b""
    is_whole: bool = True  # If not, the client's adapter has the rest of the body, and can send it only once.

    @cached_property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @cached_property
    def json(self) -> dict[str, Any]:
        """The body, if it is a JSON object."""
        try:
            data = json.loads(decoded(self.headers, self.body) or b"")
        except (ValueError, RecursionError):
            return {}
        return data if isinstance(data, dict) else {}

    def with_json(self, data: dict[str, Any]) -> "HttpRequest":
        body = json.dumps(data).encode()
        headers = [*without(self.headers, *_FRAMING, "content-encoding"), ("Content-Length", str(len(body)))]
        return HttpRequest(self.method, self.url, headers, body)


@dataclass
class HttpResponse:
    status: int
    reason: str
    headers: Headers
    # The body as it came, still compressed. Only an asynchronous client's live response has to be awaited.
    chunks: Iterator[bytes] | AsyncIterator[bytes] = field(default_factory=lambda: iter(()))
    close: Callable[[], Awaitable[None] | None] = lambda: None
    original: Any = None  # The client's own response, if this is live.

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "HttpResponse":
        def chunks() -> Iterator[bytes]:
            yield from filter(None, [record["body"]])
            if not record["is_whole"]:
                raise ConnectionError(
                    "The request was made before, and the rest of its response was not recorded."
                )

        headers = [(name, value) for name, value in record["headers"]]
        return cls(record["status"], record["reason"], headers, chunks())

    def as_record(self, body: bytes, *, is_whole: bool = True) -> dict[str, Any]:
        facts = {"status": self.status, "reason": self.reason, "headers": self.headers}
        return facts | {"body": body, "is_whole": is_whole}

    async def achunks(self) -> AsyncIterator[bytes]:
        if isinstance(self.chunks, AsyncIterator):
            async for chunk in self.chunks:
                yield chunk
        else:
            for chunk in self.chunks:
                yield chunk

    async def aclose(self) -> None:
        if closing := self.close():
            await closing

    @property
    def head(self) -> bytes:
        """For a client whose response can only be parsed from a socket."""
        lines = [
            f"HTTP/1.1 {self.status} {self.reason}",
            *(f"{name}: {value}" for name, value in self.headers),
        ]
        return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")

    def framed(self, chunk: bytes) -> bytes:
        """An empty chunk is the body's end."""
        is_chunked = "chunked" in header(self.headers, "transfer-encoding").lower()
        return b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk


def made_up(body: bytes, content_type: str = "application/json", status: int = 200) -> dict[str, Any]:
    """Return the record of a response that no server gave."""
    headers = [("Content-Type", content_type), ("Content-Length", str(len(body)))]
    return HttpResponse(status, "OK" if status == 200 else "Error", headers).as_record(body)


def buffer(chunks: Iterator[bytes]) -> tuple[bytes, bool]:
    """Return the start of a body, and whether that is all of it."""
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) > MAX_BUFFERED_BYTES:
            return bytes(start), False
    return bytes(start), True


async def abuffer(chunks: AsyncIterator[bytes]) -> tuple[bytes, bool]:
    start = bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) > MAX_BUFFERED_BYTES:
            return bytes(start), False
    return bytes(start), True


def chunks_of(body: Any, encoding: str) -> Iterator[bytes]:
    """For the bodies that http.client and urllib3 take: text, bytes, a file, or an iterable of either."""
    if hasattr(body, "read"):
        parts: Any = iter(lambda: body.read(1 << 16) or None, None)
    elif body is None or isinstance(body, str | bytes | bytearray | memoryview):
        parts = [body or b""]
    else:
        parts = body
    return (part.encode(encoding) if isinstance(part, str) else bytes(part) for part in parts if part)
