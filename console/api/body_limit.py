"""Refuses a large body as it arrives. Django would first spool all of it to disk, before any sign-in."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from console.policy.limits import BODY_BYTES

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_TOO_LARGE_BODY = json.dumps(
    {"detail": f"The body is larger than the limit of {BODY_BYTES:,} bytes."}
).encode()


class BodyLimit:
    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # The server has already refused a Content-Length that is not a number.
        if int(dict(scope["headers"]).get(b"content-length", 0)) > BODY_BYTES:
            return await _send_too_large(send)
        received = 0

        async def counting_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= BODY_BYTES:
                return message
            await _send_too_large(send)
            return {"type": "http.disconnect"}  # Django then drops the request without an answer.

        await self.application(scope, counting_receive, send)


async def _send_too_large(send: Send) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(_TOO_LARGE_BODY))]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": _TOO_LARGE_BODY})
