"""Files that are sent as they are read, with personal data hidden."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from console.models.redaction import veil
from console.policy.redaction import Redactor


def download(
    request: Request, name: str, kind: str, pieces: Iterator[bytes], hide: Redactor
) -> StreamingHttpResponse:
    """Each row that `pieces` loads is redacted, whoever asks."""

    def piece() -> bytes | None:
        token = veil.set(lambda row: hide)
        try:
            return next(pieces, None)
        finally:
            veil.reset(token)

    def piece_then_release() -> bytes | None:
        try:
            return piece()
        finally:
            connection.close()  # A slow reader must not keep one of the pool's few connections.

    async def one_by_one() -> AsyncIterator[bytes]:
        while (found := await sync_to_async(piece_then_release)()) is not None:
            yield found

    # Given the other kind of iterator, Django would read it all before it sent any.
    content = one_by_one() if isinstance(request._request, ASGIRequest) else iter(piece, None)
    headers = {"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"}
    return StreamingHttpResponse(content, content_type=kind, headers=headers)
