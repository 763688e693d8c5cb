"""Refuses a large body as it arrives. Django would first spool all of it to disk, before any sign-in."""

import io
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from django.core.handlers.asgi import ASGIRequest

from console.api.errors import NO_DATABASE
from console.api.json_codec import BODY_TOO_LARGE
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import Refused
from console.live.credentials import Credentials
from console.live.followers import run_in_db_thread
from console.policy.attachments import size_limit_text
from console.policy.limits import BODY_BYTES, SUBMISSION_BYTES
from console.policy.roles import Verb
from console.queries.access import require
from console.server.api.callers import identify

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_TAKES_FILES = re.compile(r"/api/v1/tasks/|/admin/start/submit/|/admin/tasks/[0-9a-f-]{36}/continue/")
_STARTS_RUN = re.compile(r"/langgraph/(threads/[0-9a-fA-F-]{36}/)?(runs(/stream|/wait)?|commands)")


class BodyLimit:
    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        limit, received = BODY_BYTES, 0

        async def admits(size: int) -> bool:
            """Answers the request if it does not."""
            nonlocal limit
            try:
                if size > limit == BODY_BYTES and await _may_send_files(scope):
                    limit = SUBMISSION_BYTES
            except DATABASE_CONNECTION_ERRORS:
                await _refuse(send, 503, NO_DATABASE)
                return False
            if size > limit:
                await _refuse(send, 413, BODY_TOO_LARGE if limit == BODY_BYTES else size_limit_text())
            return size <= limit

        async def counting_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            # After a disconnect, Django drops the request without an answer.
            return message if await admits(received) else {"type": "http.disconnect"}

        # The server has already refused a Content-Length that is not a number.
        if await admits(int(dict(scope["headers"]).get(b"content-length", 0))):
            await self.application(scope, counting_receive, send)


async def _may_send_files(scope: Message) -> bool:
    starts_run = _STARTS_RUN.fullmatch(scope["path"])
    if scope["method"] != "POST" or not (starts_run or _TAKES_FILES.fullmatch(scope["path"])):
        return False
    request = ASGIRequest(scope | {"query_string": b""}, io.BytesIO())

    def check() -> None:
        user = identify(request, {}).account if starts_run else Credentials.from_request(request).user()
        require(user, Verb.SUBMIT)

    try:
        await run_in_db_thread(check)
    except Refused:
        return False
    return True


async def _refuse(send: Send, status: int, detail: str) -> None:
    body = json.dumps({"detail": detail}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
