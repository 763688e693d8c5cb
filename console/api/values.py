"""Downloading the whole of a large value."""

from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.downloads import download, untrusted_file
from console.api.tasks import find_task
from console.policy.attachments import image_type
from console.queries.access import tasks_for
from console.queries.whole_values import read_image, read_value

_TEXT = "text/plain; charset=utf-8"
_BINARY = "application/octet-stream"
_CHUNK_SIZE = 1 << 20


class Download(APIView):
    @extend_schema(
        summary="Download the whole value that a preview stands for",
        description="A preview ends with `agentops-value:SIZE:DIGEST`.",
        parameters=[
            OpenApiParameter(
                "as",
                enum=["image"],
                description="Decode a PNG, JPEG, GIF or WebP from base64 or a `data:` URL.",
            )
        ],
        responses={
            (200, _TEXT): OpenApiResponse(str, "A text or bytes as they are, and any other value as JSON."),
            (200, _BINARY): OpenApiTypes.BINARY,
            (200, "application/json"): OpenApiTypes.ANY,
            (200, "image/*"): OpenApiTypes.BINARY,
        },
    )
    def get(self, request: Request, id: UUID, digest: str) -> HttpResponseBase:
        task = find_task(tasks_for(request.user).only("requester", "thread"), id)
        if request.query_params.get("as") == "image":
            return _image_response(read_image(actor(request), task, digest), digest)
        value = read_value(actor(request), task, digest)
        if isinstance(value, bytes):
            suffix, content_type, chunks = (
                "bin",
                _BINARY,
                iter(partial(BytesIO(value).read, _CHUNK_SIZE), b""),
            )
        else:
            suffix, content_type = ("txt", _TEXT) if value.is_text else ("json", "application/json")
            chunks = _chunks(value.pieces)
        response = download(request, f"value-{digest[:8]}.{suffix}", content_type, chunks, None)
        response["X-Content-Type-Options"] = "nosniff"
        return response


def _image_response(image: bytes, digest: str) -> HttpResponse:
    media_type = image_type(image)
    return untrusted_file(image, f"value-{digest[:8]}.{media_type.removeprefix('image/')}", media_type)


def _chunks(pieces: Iterable[str]) -> Iterator[bytes]:
    buffer = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), _CHUNK_SIZE):
            buffer += piece[start : start + _CHUNK_SIZE].encode()
            if len(buffer) >= _CHUNK_SIZE:
                yield bytes(buffer)
                buffer.clear()
    yield bytes(buffer)
