"""The service that the graph without tools sends its requests to. It does what the tools of the same names do."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RULES = {
    "POST 127.0.0.1": {
        "risk": "write",
        "rules": [
            {"when": 'path == "/wipe"', "effect": "refuse"},
            {"when": 'path == "/refund"', "effect": "ask"},
        ],
    }
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(ConnectionError, ValueError):  # Its sender was killed.
            args = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep(0.05)
            self.server.journal.write(self.path[1:], **args, pid=int(self.headers["Pid"]), by="request")
            time.sleep(0.1)
            self.send_response(204)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.journal = f"http://127.0.0.1:{self.server_port}", None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
