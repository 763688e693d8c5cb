"""The outside world of these tests, which counts what reaches it."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.harness import free_port


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, key = self.server, self.path.partition("?")[0].split("/")[1]
        request = SimpleNamespace(
            method=self.command, path=self.path, headers=self.headers, body=self._body()
        )
        server.received.setdefault(key, []).append(request)
        answer = server.answers.get(key, _run if self.path.endswith("/runs/stream") else _plain)
        with suppress(ConnectionError):
            answer(self, request)

    do_GET = do_DELETE = do_PATCH = do_POST

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while not parts or parts[-1]:
            parts.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(parts)

    def whole(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, chunks, content_type="text/plain", *, ends=True):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n" if ends else b"")
        self.close_connection = True

    def log_message(self, *args):
        pass


def _plain(handler, request):
    handler.whole(b"done")


def _run(handler, request):
    events(handler, values={"said": "done"})


def events(handler, **data):
    lines = (f"event: {name}\ndata: {json.dumps(value)}\n\n".encode() for name, value in data.items())
    handler.stream(lines, "text/event-stream")


class World(ThreadingHTTPServer):
    """A web service, a mail server, two databases and a folder. Each effect carries a key."""

    request_queue_size = 128

    def __init__(self, postgres):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.received, self.answers = f"http://127.0.0.1:{self.server_port}", {}, {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        self.mails, self.folders, self.holds_mail = [], [], False
        self.smtp = Controller(self, "127.0.0.1", free_port(), timeout=4)  # It closes a session that is idle.
        self.smtp.start()
        self.postgres, self.database = postgres, postgres.create_database()
        postgres.execute("CREATE TABLE effects (key text)", database=self.database)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(envelope.content.decode())
        while self.holds_mail:
            await asyncio.sleep(0.05)
        return "250 OK"

    def add_folder(self, folder):
        folder.mkdir()
        (folder / "effects.txt").touch()
        with closing(sqlite3.connect(folder / "db.sqlite3")) as db:
            db.execute("CREATE TABLE effects (key)")
        self.folders.append(folder)

    def count(self, key):
        found = [*self.received.get(key, ()), *(mail for mail in self.mails if key in mail)]
        found += self.postgres.execute("SELECT 1 FROM effects WHERE key = %s", [key], database=self.database)
        for folder in self.folders:
            found += [
                *folder.glob(f"{key}-*"),
                *filter(key.__eq__, (folder / "effects.txt").read_text().split()),
            ]
            with closing(sqlite3.connect(folder / "db.sqlite3", timeout=30)) as db:
                found += db.execute("SELECT 1 FROM effects WHERE key = ?", [key])
        return len(found)

    def __exit__(self, *error):
        self.smtp.stop()
        self.shutdown()
        self.server_close()
