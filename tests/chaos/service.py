"""The service that the graph without tools sends its requests to. It does what the tools of the same names do.

On hosts of their own, the tools call it too.
"""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.chaos.holds import Holds
from tests.chaos.journal import ACTIONS

_RULE = {
    "risk": "write",
    "rules": [
        {"when": 'path == "/wipe"', "effect": "refuse"},
        {"when": 'path == "/refund"', "effect": "ask"},
    ],
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(ConnectionError, ValueError):  # Its sender was killed.
            args = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name, address = self.path[1:], self.client_address[0]
            if name in ACTIONS:
                self.server.holds.wait(address, **args)
            time.sleep(0.05)
            sender = {"pid": int(self.headers["Pid"]), "address": address, "by": self.headers["By"]}
            self.server.journal.write(name, **args, **sender, at=time.monotonic())
            time.sleep(0.1)
            self.send_response(204)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address):
        super().__init__((address, 0), _Handler)
        self.url, self.journal = f"http://{address}:{self.server_port}", None
        self.rules, self.holds = {f"POST {address}": _RULE}, Holds()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
