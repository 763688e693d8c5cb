"""The WebSocket routes. They only send; every change goes through a page or the API."""

import asyncio
import json
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from io import BytesIO
from urllib.parse import urlsplit

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.exceptions import DisallowedHost, SuspiciousOperation
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from rest_framework.exceptions import ValidationError

from console.api.errors import NO_DATABASE
from console.api.inputs import After
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import Forbidden, NotFound, Refused
from console.live.credentials import Credentials
from console.live.followers import Frame, Viewer, follow_console, follow_task, read_progress, run_in_db_thread
from console.policy.limits import SOCKET_FRAMES_PER_SECOND

ACCESS_ENDED = 4403
TOO_MANY_FRAMES = 4429
SERVER_ERROR = 1011
logger = logging.getLogger(__name__)


class Socket(AsyncWebsocketConsumer):
    # With a layer, a consumer could neither open nor stay open while Redis is down.
    channel_layer_alias = "none"
    _sender: asyncio.Task[None] | None = None

    async def frames(self, request: HttpRequest) -> AsyncGenerator[Frame, None]:
        """Return the frames to send. Raise `Refused` to reject the handshake."""
        raise NotFound("There is no such socket. They are /ws/tasks/ID/ and /ws/console/.")

    async def connect(self) -> None:
        self._arrivals: deque[float] = deque(maxlen=SOCKET_FRAMES_PER_SECOND)
        try:
            request = ASGIRequest({**self.scope, "method": "GET"}, BytesIO())
            _require_own_origin(request)
            frames = await self.frames(request)
        except Refused as refusal:
            await self._deny(refusal.status, str(refusal))
        except (ValidationError, SuspiciousOperation, UnicodeDecodeError):
            await self._deny(400, "The only parameter is `after`, and it must be the `seq` of an event.")
        except DATABASE_CONNECTION_ERRORS:
            await self._deny(503, NO_DATABASE)
        else:
            await self.accept()
            self._sender = asyncio.create_task(self._send_all(frames))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        now = time.monotonic()
        if len(self._arrivals) == SOCKET_FRAMES_PER_SECOND and now - self._arrivals[0] < 1:
            await self._close_with(
                TOO_MANY_FRAMES, f"The limit is {SOCKET_FRAMES_PER_SECOND} frames a second."
            )
        self._arrivals.append(now)

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def _send_all(self, frames: AsyncGenerator[Frame, None]) -> None:
        try:
            async with aclosing(frames):
                async for frame in frames:
                    await self.send(json.dumps(frame))
        except Refused as refusal:
            await self._close_with(ACCESS_ENDED, str(refusal))
        except OSError:
            pass  # The client has gone, and `disconnect` is on its way.
        except Exception:
            logger.exception("A socket failed")
            await self._close_with(SERVER_ERROR, "The server failed. Its log has the cause.")

    async def _close_with(self, code: int, reason: str) -> None:
        sender, self._sender = self._sender, None
        if sender is None:
            return
        if sender is not asyncio.current_task():
            sender.cancel()
        with suppress(OSError):
            await self.close(code, reason)

    async def _deny(self, status: int, detail: str) -> None:
        headers = [(b"content-type", b"application/json")]
        body = json.dumps({"detail": detail}).encode()
        await self.base_send({"type": "websocket.http.response.start", "status": status, "headers": headers})
        await self.base_send({"type": "websocket.http.response.body", "body": body})


class TaskSocket(Socket):
    async def frames(self, request: HttpRequest) -> AsyncGenerator[Frame, None]:
        credentials, task_id = Credentials.from_request(request), self.scope["url_route"]["kwargs"]["id"]
        user = await run_in_db_thread(credentials.user)
        after = After.read(request.GET)["after"]
        await run_in_db_thread(read_progress, user, task_id, after, 0)
        # It stays open past the end: a call in doubt can still be decided then.
        return follow_task(Viewer(credentials, user), task_id, after, to_end=False)


class ConsoleSocket(Socket):
    async def frames(self, request: HttpRequest) -> AsyncGenerator[Frame, None]:
        credentials = Credentials.from_request(request)
        return follow_console(Viewer(credentials, await run_in_db_thread(credentials.user)))


def _require_own_origin(request: HttpRequest) -> None:
    """Reject cross-origin sockets, to which a browser would attach our cookie. Other clients send no Origin.

    Unlike Channels' validator, this compares the port too: another local server is another site.
    """
    origin = request.headers.get("Origin")
    with suppress(DisallowedHost, ValueError):
        host = request.get_host()
        if origin is None or origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host:
            return
    raise Forbidden("This origin or host may not connect. AGENTOPS_URL names the public address.")
