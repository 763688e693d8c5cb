"""A web server on loopback that notes what it is sent, and answers as it is told."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.harness import wait_for


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)
    held: bool = False  # No answer until `release`.
    hang_up: bool = False
    drip: bool = False  # A byte of the body every 50 ms.


@dataclass
class Received:
    path: str
    query: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        replies = server.replies.get(url.path, [Reply()])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        server.received.append(Received(url.path, url.query, dict(self.headers), body))
        if reply.held:
            server.released.wait()
        if not reply.hang_up:
            with suppress(ConnectionError):
                self._send(reply)

    do_GET = do_POST

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body.encode() if isinstance(reply.body, str) else reply.body)
        while reply.drip and not self.server.released.wait(0.05):
            self.wfile.write(b" ")

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.replies, self.received, self.released = {}, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, path, *replies):
        """The last reply is repeated. Gives the path's address."""
        self.replies[path] = list(replies)
        return self.url + path

    def wait(self, count=1):
        wait_for(lambda: len(self.received) >= count, what=f"{count} requests")
        return self.received

    def release(self):
        self.released.set()

    def __exit__(self, *error):
        self.release()
        self.shutdown()
        self.server_close()
