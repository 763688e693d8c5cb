"""A relay to PostgreSQL that can break a connection between a commit and its answer."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        cutter, client, doomed = self.server, self.request, False
        with socket.create_connection(("127.0.0.1", cutter.database_port)) as database, suppress(OSError):
            for end in (client, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, database], [], [])[0][0]).recv(1 << 20):
                if source is client and cutter.after and all(word in data for word in cutter.after):
                    doomed, cutter.after = True, None
                elif source is database and doomed and b"COMMIT\0" in data:
                    cutter.cuts += 1
                    return
                (database if source is client else client).sendall(data)


class Cutter(socketserver.ThreadingTCPServer):
    """Set `after` to some bytes. The next transaction that sends them all is committed, and gets no answer."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.database_port, self.after, self.cuts = None, None, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
