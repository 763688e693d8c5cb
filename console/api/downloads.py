"""File downloads."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from console.models.redaction import current_redactor
from console.policy.redaction import Redactor
from console.queries.keyset_pagination import Row, Scan

CSV = "text/csv; charset=utf-8"


def found_batches(scan: Scan[Row], rows: QuerySet[Row], size: int) -> Iterator[list[Row]]:
    """For `download`: all that the scan finds, loaded from `rows`.

    The scan reads as this request does, so that the file has the same rows as the list, only redacted.
    """
    as_listed = current_redactor.get()

    def batches() -> Iterator[list[Row]]:
        cursor: str | None = ""
        while cursor is not None:
            token = current_redactor.set(as_listed)
            try:
                page = scan.page(cursor, size)
            finally:
                current_redactor.reset(token)
            yield list(rows.filter(pk__in=[row.pk for row in page.rows]).order_by(f"-{scan.column}", "-pk"))
            cursor = page.next

    return batches()


def download(
    request: Request, name: str, content_type: str, chunks: Iterator[bytes], redact: Redactor | None
) -> StreamingHttpResponse:
    """Stream `chunks` as an attachment. `redact` takes every row that it loads, whoever the user is."""

    def next_chunk() -> bytes | None:
        token = current_redactor.set(lambda row: redact)
        try:
            return next(chunks, None)
        finally:
            current_redactor.reset(token)

    def next_chunk_and_release() -> bytes | None:
        try:
            return next_chunk()
        finally:
            connection.close()  # A slow reader must not keep one of the pool's few connections.

    async def async_chunks() -> AsyncIterator[bytes]:
        while (chunk := await sync_to_async(next_chunk_and_release)()) is not None:
            yield chunk

    # Django buffers the whole of a sync iterator under ASGI, and of an async one under WSGI.
    content = async_chunks() if isinstance(request._request, ASGIRequest) else iter(next_chunk, None)
    headers = {"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"}
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)


def untrusted_file(content: bytes, name: str, image_type: str) -> HttpResponse:
    """An image is shown, and any other file saved.

    `image_type` must come from the bytes, never from their sender: a page or an SVG would run in our origin.
    """
    headers = {
        "Content-Disposition": content_disposition_header(not image_type, name) or "inline",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return HttpResponse(content, content_type=image_type or "application/octet-stream", headers=headers)
