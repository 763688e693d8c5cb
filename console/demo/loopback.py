"""Base classes of the demo's two servers: the sample web and the stand-in model."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class QuietHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A cancelled task hangs up.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler: type[QuietHandler], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def start(self, name: str) -> str:
        """Serve until the process ends. Returns the address."""
        threading.Thread(target=self.serve_forever, name=name, daemon=True).start()
        return self.url
