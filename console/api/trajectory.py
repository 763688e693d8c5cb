"""Reading what a task did: its events and its calls."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import After
from console.api.outputs import VIA_HELP, TextOrNull
from console.api.pagination import BySeq
from console.api.schema import error_responses
from console.api.tasks import find_task
from console.errors import NotFound
from console.models import Call, Event
from console.models.retention import Part
from console.queries.access import tasks_for
from console.queries.pruned import require_not_pruned


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = read_only_fields = ("seq", "kind", "at", "data")


class CallSerializer(serializers.ModelSerializer[Call]):
    prompt: Any = serializers.ListField(
        source="prompt_messages", child=serializers.DictField(), help_text="The messages sent to a model."
    )
    via = TextOrNull(help_text=VIA_HELP)
    risk = TextOrNull()
    error_type = TextOrNull()
    message = TextOrNull(help_text="The error, or what the agent was told in place of a result.")

    class Meta:
        model = Call
        fields = read_only_fields = (
            *("id", "task", "kind", "name", "via", "node", "place", "status", "risk", "approved"),
            *("args", "edited_args", "prompt", "error_type", "message", "value"),
            *("input_tokens", "output_tokens", "tries", "started_at", "finished_at"),
        )


@extend_schema_view(
    get=extend_schema(
        summary="List a task's events, in order",
        parameters=[After],
        responses={200: EventSerializer(many=True), **error_responses(410)},
    )
)
class Events(ListAPIView[Event]):
    queryset = Event.objects.none()  # Tells the schema the model.
    serializer_class = EventSerializer
    pagination_class = BySeq

    def get_queryset(self) -> QuerySet[Event]:
        task = find_task(tasks_for(actor(self.request)).only("status"), self.kwargs["id"])
        if task.ended:
            require_not_pruned(task, Part.EVENTS)
        return task.events.all()


class OneCall(APIView):
    @extend_schema(summary="Read a call from the ledger", responses=CallSerializer)
    def get(self, request: Request, id: UUID, call: int) -> Response:
        task = find_task(tasks_for(request.user).only("thread"), id)
        if row := task.calls.defer("result").filter(pk=call).first():
            return Response(CallSerializer(row).data)
        raise NotFound("This task has no such call.")
