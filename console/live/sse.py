"""A task's events as server-sent events."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import After
from console.api.schema import error_responses
from console.errors import Invalid, Refused
from console.live.credentials import Credentials
from console.live.followers import PING, Frame, Viewer, follow_task, read_progress

# Without X-Accel-Buffering, nginx holds events back until its buffer is full.
STREAM_HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}


class Stream(APIView):
    @extend_schema(
        summary="Follow a task's events until it ends",
        parameters=[
            After,
            OpenApiParameter("Last-Event-ID", int, OpenApiParameter.HEADER, description="Overrides `after`."),
        ],
        responses={
            (200, "text/event-stream"): OpenApiResponse(
                str, "`id` is an event's seq, `event` its kind and `data` the event. A `delta` has no id."
            ),
            **error_responses(410),
            204: OpenApiResponse(None, "The task has ended, and Last-Event-ID names its last event."),
        },
    )
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        last_seen = request.headers.get("Last-Event-ID")
        after = _parse_last_event_id(last_seen) if last_seen else After.read(request.query_params)["after"]
        if read_progress(actor(request), id, after, limit=0).ended and last_seen:
            return HttpResponse(status=204)  # The only response that stops a browser from reconnecting.
        frames = follow_task(
            Viewer(Credentials.from_request(request), actor(request)), id, after, to_end=True
        )
        return StreamingHttpResponse(
            _encode(frames), content_type="text/event-stream", headers=STREAM_HEADERS
        )


def _parse_last_event_id(last_seen: str) -> int:
    try:
        return After.read({"after": last_seen})["after"]
    except ValidationError as error:
        raise Invalid("Last-Event-ID must be the `seq` of an event.") from error


async def _encode(frames: AsyncGenerator[Frame, None]) -> AsyncIterator[str]:
    yield ": open\n\n"  # Some proxies hold the headers back until a body begins.
    try:
        async with aclosing(frames):
            async for frame in frames:
                if frame is PING:
                    yield ": ping\n\n"
                elif "seq" in frame:
                    yield f"id: {frame['seq']}\n{_format_event(frame['kind'], frame)}"
                else:
                    yield _format_event(frame["kind"], frame["data"])
    except Refused as refusal:
        yield _format_event("refused", {"detail": str(refusal)})


def _format_event(kind: str, data: Any) -> str:
    # ASCII only: some clients also split lines at U+2028 and U+0085.
    return f"event: {kind}\ndata: {json.dumps(data)}\n\n"
