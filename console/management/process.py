"""What `up`, `serve` and `worker` have in common: starting, serving and stopping cleanly."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import uvicorn
from channels.db import database_sync_to_async
from django.conf import settings
from django.core.management.base import CommandError
from django.db import Error, connection

from console.actions import wakeups
from console.db.deadlines import set_default_deadline
from console.policy.limits import SOCKET_FRAME_BYTES
from console.queries.redaction import current_settings
from console.runner.privacy import hide_this_process
from console.tools.mcp import pool

if TYPE_CHECKING:
    from console.worker.worker import Worker


def listen(host: str, port: int) -> socket.socket:
    """Bind the port. Call this first, so that a port in use fails the command before it changes anything."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CommandError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port."
        ) from error
    # Connections inherit it. Without it, a body that follows its headers waits 40 ms for their acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    return settings.PUBLIC_URL or f"http://{host}:{port}"


def run_until_stopped(
    *, listener: socket.socket | None = None, worker: "Worker | None" = None, banner: str
) -> NoReturn:
    """The first SIGTERM or Ctrl-C drains. A second one cuts the drain short."""
    stopping, force_stop = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: (force_stop if stopping.is_set() else stopping).set())
    server = _Server(listener) if listener else None
    if worker:
        from console.management.celery_worker import start_in_thread

        start_in_thread(worker)
    settle_in()
    print(banner, flush=True)
    while not stopping.wait(0.2):
        if server and not server.thread.is_alive():
            stopping.set()
    if worker:
        print("Stopping: calls in flight are finishing. Interrupt again to stop at once.", flush=True)
        worker.drain(force_stop)
    crashed = server is not None and not server.thread.is_alive()
    if server:
        server.stop()
    exit_now(int(crashed))


def settle_in() -> None:
    """Call it when a long-running process has started up."""
    connection.close()
    set_default_deadline(settings.CALL_SECONDS)
    hide_this_process()
    # The libraries' objects are never freed, and each full collection would walk them all again.
    gc.freeze()
    gc.set_threshold(20_000, 5, 2)  # Only a full collection frees a run that was kept.


def exit_now(code: int) -> NoReturn:
    pool.close_all()
    logging.shutdown()
    sys.stdout.flush()
    os._exit(code)  # A graph's abandoned thread must not keep the process alive.


async def _refresh_redaction_settings() -> None:
    """Keep the log's redaction settings current. A worker does this in a periodic job."""
    while True:
        with suppress(Error):
            await database_sync_to_async(current_settings, thread_sensitive=False)()
        await asyncio.sleep(5)


class _Server:
    def __init__(self, listener: socket.socket) -> None:
        from agentops.asgi import application

        # WhiteNoise reads files synchronously, and Django warns about it for every file.
        warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
        config = uvicorn.Config(
            application,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            ws_max_size=SOCKET_FRAME_BYTES,
            timeout_keep_alive=75,  # Past that of clients and proxies, which may else send just as it closes.
            timeout_graceful_shutdown=2,  # Streams never end by themselves; their clients reconnect.
        )
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self._run, args=[listener], name="web", daemon=True)
        self.thread.start()

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=self.server.config.get_loop_factory()) as loop:
            loop.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        from console.live.subscription import Subscription

        wakeups.use_loop(asyncio.get_running_loop())
        refresher = asyncio.create_task(_refresh_redaction_settings())
        # While it has no subscription, Redis's channel layer looks for a new one only ten times a second.
        with Subscription("standing"):
            await self.server.serve([listener])
        refresher.cancel()

    def stop(self) -> None:
        logging.getLogger("uvicorn.error").addFilter(_is_not_about_cut_streams)
        self.server.should_exit = True
        self.thread.join(5)


def _is_not_about_cut_streams(record: logging.LogRecord) -> bool:
    """uvicorn reports each as a failure, though a stream can be stopped in no other way."""
    is_cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not (is_cancelled or "graceful shutdown exceeded" in str(record.msg))
