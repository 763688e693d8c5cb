"""The tasks that a search finds, as a CSV or JSON Lines file."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from console.actions.exports import record_export
from console.api.authentication import actor
from console.api.downloads import CSV, download, found_batches
from console.api.filters import TaskFilter
from console.api.inputs import Choice
from console.api.json_codec import Renderer
from console.api.tasks import serialize_task, visible_tasks
from console.db import clock
from console.formats.spreadsheets import BYTE_ORDER_MARK, as_csv
from console.models import Task
from console.protocol.values import as_text
from console.queries.redaction import redactor
from console.queries.search import search_tasks
from console.queries.task_requests import readable_request

BATCH_SIZE = 100
_JSON_LINES = "application/jsonl"


def _fields(*names: str) -> dict[str, Callable[[Task], Any]]:
    return {name: attrgetter(name) for name in names}


COLUMNS: dict[str, Callable[[Task], Any]] = {
    **_fields("id", "created_at", "ended_at", "agent"),
    "version": lambda task: task.version and task.version.number,
    **_fields("mode", "status", "stop_reason", "stop_detail", "requester", "user"),
    "thread": attrgetter("thread_id"),
    "request": lambda task: as_text(readable_request(task) or ""),
    **_fields("answer", "answered_by"),
    "metadata": lambda task: as_text(task.metadata or ""),
    **_fields("model_calls", "tool_calls", "input_tokens", "output_tokens"),
    "cost": lambda task: None if task.cost is None else f"{task.cost.normalize():f}",
    "running_seconds": lambda task: round(task.running_seconds, 3),
}


class ExportFilter(TaskFilter):
    format = Choice(["csv", "jsonl"], default="csv")


class Export(APIView):
    @extend_schema(
        operation_id="tasks_export_many",
        summary="Download the tasks that a search finds, redacted",
        parameters=[ExportFilter],
        responses={
            (200, CSV): OpenApiResponse(str, "Every task that matches, newest first."),
            (200, _JSON_LINES): OpenApiResponse(str, "Every task that matches, newest first."),
        },
    )
    def get(self, request: Request) -> HttpResponseBase:
        filters = ExportFilter.read(request.query_params)
        file_format = filters.pop("format")
        found = search_tasks(actor(request), **filters)
        record_export("tasks", file_format, filters, actor=actor(request))
        batches = found_batches(found, visible_tasks(request), BATCH_SIZE)
        content_type, chunks = (CSV, _csv_chunks) if file_format == "csv" else (_JSON_LINES, _json_chunks)
        name = f"tasks-{clock.now():%Y-%m-%d}.{file_format}"
        return download(request, name, content_type, chunks(batches), redactor())


def _csv_chunks(batches: Iterator[list[Task]]) -> Iterator[bytes]:
    yield (BYTE_ORDER_MARK + as_csv([COLUMNS])).encode()
    for tasks in batches:
        yield as_csv([cell(task) for cell in COLUMNS.values()] for task in tasks).encode()


def _json_chunks(batches: Iterator[list[Task]]) -> Iterator[bytes]:
    render = Renderer().render
    for tasks in batches:
        yield b"".join(render(serialize_task(task)) + b"\n" for task in tasks)
