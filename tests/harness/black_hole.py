"""A relay to PostgreSQL that can leave one connection open, and forward nothing more on it."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.database_port)) as database:
            for end in (client, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, database], [], [])[0][0]).recv(1 << 20):
                if source is client and relay.takes(data):
                    return self._swallow()
                (database if source is client else client).sendall(data)

    def _swallow(self):
        with suppress(OSError):
            while self.request.recv(1 << 20):
                pass
        self.server.abandoned += 1
        self.server.closing.wait()  # The database is not even told that its client has left.


class BlackHole(socketserver.ThreadingTCPServer):
    """`swallowed` counts the connections that it has silenced, and `abandoned` those that their client then closed."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, database_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.database_port, self.swallowed, self.abandoned = database_port, 0, 0
        self.closing = threading.Event()
        self._words, self._lock = (), threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def in_front_of(self, url):
        """The DATABASE_URL that reaches the same database through this relay."""
        return url.replace(f":{self.database_port}/", f":{self.server_address[1]}/")

    def swallow_next(self, *words):
        """Silence the next connection that sends all these bytes at once, from that message on."""
        self._words = words

    def takes(self, data):
        with self._lock:
            if taken := bool(self._words) and all(word in data for word in self._words):
                self._words, self.swallowed = (), self.swallowed + 1
            return taken

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()
