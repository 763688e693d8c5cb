"""Failed tasks by cause, and retrying many of them."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from console.actions.tasks.bulk_retries import MAX_BULK_RETRIES, retry_many
from console.api.authentication import actor
from console.api.filters import FailureFilter
from console.api.inputs import Body
from console.api.outputs import TextOrNull
from console.queries.dashboard import period_starts
from console.queries.failures import MAX_FAILURES, failures_for


class FailedTaskSerializer(Body):
    id = serializers.UUIDField()
    ended_at = serializers.DateTimeField(
        allow_null=True, default=None, help_text="A task that has failed again since then is not retried."
    )


class FailureGroupSerializer(serializers.Serializer[Any]):
    key = serializers.CharField(help_text="The same for as long as the cause is.")
    agent = serializers.CharField()
    stop_reason = TextOrNull()
    node = TextOrNull(help_text="The one that raised the error, if `stop_reason` is `error`.")
    stop_detail = TextOrNull(help_text="Of the newest task.")
    first_at = serializers.DateTimeField()
    last_at = serializers.DateTimeField()
    tasks = FailedTaskSerializer(many=True, help_text="Newest first. `POST tasks/retry/` takes these.")


class FailuresSerializer(serializers.Serializer[Any]):
    results = FailureGroupSerializer(many=True, help_text="The largest group first.")
    next = serializers.URLField(allow_null=True, help_text=f"A page groups at most {MAX_FAILURES} tasks.")


class Failures(APIView):
    @extend_schema(
        summary="List failed tasks, grouped by cause",
        parameters=[FailureFilter],
        responses=FailuresSerializer,
    )
    def get(self, request: Request) -> Response:
        filters = FailureFilter.read(request.query_params)
        found = failures_for(actor(request), period_starts(filters.pop("range"))[0], **filters)
        older = found.older_until and replace_query_param(
            request.build_absolute_uri(), "until", found.older_until.isoformat()
        )
        return Response(FailuresSerializer({"results": found.groups, "next": older}).data)


class RetriesSerializer(Body):
    tasks = FailedTaskSerializer(many=True, max_length=MAX_BULK_RETRIES)  # type: ignore[call-arg]


class RetryResultSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    status = serializers.CharField(allow_null=True, help_text="The task's new one. Null if it was left out.")
    detail = serializers.CharField(source="refusal", allow_null=True, help_text="Why it was left out.")


class RetryResultsSerializer(serializers.Serializer[Any]):
    results = RetryResultSerializer(many=True)


class RetryMany(APIView):
    @extend_schema(
        operation_id="tasks_retry_many",
        summary="Retry several failed tasks, each independently",
        request=RetriesSerializer,
        responses=RetryResultsSerializer,
    )
    def post(self, request: Request) -> Response:
        seen = [(one["id"], one["ended_at"]) for one in RetriesSerializer.read(request.data)["tasks"]]
        return Response(RetryResultsSerializer({"results": retry_many(seen, actor=actor(request))}).data)
