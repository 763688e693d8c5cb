"""Downloading a task's files."""

from uuid import UUID

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.downloads import untrusted_file
from console.api.tasks import find_task
from console.policy.attachments import decode
from console.queries.access import tasks_for
from console.queries.attachments import read_file


class Download(APIView):
    @extend_schema(
        summary="Download a file of a task's input",
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, id: UUID, digest: str) -> HttpResponse:
        task = find_task(tasks_for(request.user).only("input", "requester", "thread"), id)
        stored, file = read_file(actor(request), task, digest)
        name = "".join(character for character in file.name if character.isprintable())
        return untrusted_file(decode(stored.base64_text), name, stored.image_type)
