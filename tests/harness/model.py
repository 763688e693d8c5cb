"""A scripted model server. Each test's replies are keyed by a marker in its messages.

`url` is OpenAI-compatible. At `root` it also speaks Azure's, Anthropic's, Gemini's and Ollama's formats.
"""

import json
import re
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.wire_formats import chunk as chunk
from tests.harness.wire_formats import format_at

_MARKER = re.compile(r"script-[0-9a-f]{12}")
_PROMPTS = ("messages", "contents", "prompt", "input", "requests", "content")


@dataclass
class ToolCall:
    name: str
    arguments: str
    id: str | None = None
    extras: dict = field(default_factory=dict)


def call(name, /, **args):
    return ToolCall(name, json.dumps(args))


@dataclass
class Reply:
    """`hold` and `delay` keep the whole answer back, headers included. `extras` are more message fields."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    usage: tuple[int, int] | None = (10, 5)
    hold: threading.Event | None = None
    delay: float = 0
    extras: dict = field(default_factory=dict)
    finish_reason: str | None = None
    # Seconds for which a stream first sends only Anthropic's pings, `delta.reasoning`, or the others' thoughts.
    thinking: float = 0
    cut: bool = False  # The stream closes cleanly before its ending.
    error: "Failure | None" = None  # It comes inside the stream, in place of the ending.
    usage_extras: dict = field(default_factory=dict)
    model: str | None = None  # By default, the one that was asked for.


@dataclass
class Failure:
    status: int
    code: str | None = None
    message: str = "The scripted model failed."
    headers: dict = field(default_factory=dict)
    details: list = field(default_factory=list)  # Gemini's.


@dataclass
class Raw:
    """A dict is sent as one SSE event; text and bytes are sent as they are. Nothing is added."""

    chunks: Iterable


def _as_reply(reply, body):
    if callable(reply):
        reply = reply(body)
    if isinstance(reply, str):
        return Reply(text=reply)
    if isinstance(reply, ToolCall | list):
        return Reply(calls=reply if isinstance(reply, list) else [reply])
    return reply


class Request(dict):
    """A request's body, which also knows its path, its headers, its socket, and from where and when it came."""

    def __init__(self, body, handler):
        super().__init__(body)
        self.headers, self.connection, self.at = handler.headers, handler.connection, time.monotonic()
        self.path, self.address = handler.path, handler.client_address[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill workers in the middle of a call.
            super().handle()

    def log_message(self, *args):
        pass

    def do_GET(self):
        if self.path != "/v1/models":
            return self._send(404, {"error": {"message": "Not found."}}, {})
        if self.headers["Authorization"] != f"Bearer {self.server.env['OPENAI_API_KEY']}":
            return self._send(401, {"error": {"message": "Incorrect API key."}}, {})
        self._send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]}, {})

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        body = Request(json.loads(sent), self)
        reply = _as_reply(self.server.next_reply(body), body)
        wire = format_at(self.path)(body, reply)
        if isinstance(reply, Failure):
            return self._send(reply.status, wire.error(reply), reply.headers)
        if isinstance(reply, Raw):
            return self._stream(reply.chunks, wire.content_type)
        if reply.hold:
            self.server.holds.append(reply.hold)
            reply.hold.wait()
        time.sleep(reply.delay)
        if wire.streams:
            return self._stream(wire.stream(), wire.content_type)
        self._send(200, wire.whole(), {})

    def _send(self, status, document, headers):
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, chunks, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for each in chunks:
            text = f"data: {json.dumps(each)}\n\n" if isinstance(each, dict) else each
            if data := text.encode() if isinstance(text, str) else text:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), _Handler)
        self.root = f"http://{address}:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "sk-scripted", "OPENAI_MODEL": "scripted"}
        self.holds = []
        self._scripts = {}
        self._requests = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def script(self, *replies, marker=None):
        """A text for the user's message. Requests that hold it get `replies` in order; the last repeats."""
        marker = marker or f"script-{uuid.uuid4().hex[:12]}"
        self._requests[marker] = []
        self._scripts[marker] = replies
        return marker

    def requests(self, prompt):
        return list(self._requests[_MARKER.findall(prompt)[-1]])

    def next_reply(self, body):
        known = [
            each
            for each in _MARKER.findall(json.dumps([body.get(key) for key in _PROMPTS]))
            if each in self._scripts
        ]
        if not known:
            return Failure(400, message="No script matches these messages.")
        replies, received = self._scripts[known[-1]], self._requests[known[-1]]
        with self._lock:
            received.append(body)
            return replies[min(len(received), len(replies)) - 1]

    def release_holds(self):
        while self.holds:
            self.holds.pop().set()

    def __exit__(self, *error):
        self.release_holds()
        self.shutdown()
        self.server_close()
