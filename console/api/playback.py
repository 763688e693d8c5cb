"""The state at a step, and two tasks compared."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.inputs import Input
from console.api.schema import error_responses
from console.api.tasks import TaskSerializer, find_task
from console.playback.comparison import Comparison
from console.playback.state import state_around
from console.playback.steps import step_at
from console.queries.access import tasks_for


class AtEvent(Input):
    seq = serializers.IntegerField(help_text="Any event of the step.")


class ChangeSerializer(serializers.Serializer[Any]):
    path = serializers.ListField(child=serializers.JSONField(), help_text="Keys and positions in lists.")
    kind = serializers.CharField(help_text="`added`, `removed` or `changed`.")
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)


class StateSerializer(serializers.Serializer[Any]):
    seq = serializers.IntegerField(help_text="The event with which the node started.")
    path = serializers.ListField(
        child=serializers.CharField(), help_text="The node's path, as in its events."
    )
    before = serializers.DictField()
    after = serializers.DictField(allow_null=True, help_text="Null if the step has not finished.")
    changes = ChangeSerializer(many=True)


class StepSerializer(serializers.Serializer[Any]):
    seq = serializers.IntegerField(source="step.seq", help_text="Its first event.")
    kind = serializers.CharField(source="step.kind", help_text="`node`, `model` or `tool`.")
    name = serializers.CharField()
    depth = serializers.IntegerField(help_text="How many steps it is inside of.")
    duration_ms = serializers.IntegerField(source="working_ms", help_text="Without waits for people.")


class RowSerializer(serializers.Serializer[Any]):
    left = StepSerializer(allow_null=True)
    right = StepSerializer(allow_null=True)
    inherited = serializers.BooleanField(help_text="It ran before the point at which the other was forked.")
    differs = serializers.ListField(
        child=serializers.CharField(),
        help_text="`path`, or any of `model`, `prompt`, `reply`, `arguments`, `result` and `outcome`.",
    )
    changes = ChangeSerializer(many=True, help_text="`before` is the left task's, and `after` the right's.")


class ComparisonSerializer(serializers.Serializer[Any]):
    left = TaskSerializer()
    right = TaskSerializer()
    first_difference = serializers.IntegerField(
        source="first", allow_null=True, help_text="A position in `rows`, from 0."
    )
    output_changes = ChangeSerializer(many=True)
    complete = serializers.BooleanField(help_text="False if a task has more events than are compared.")
    rows = RowSerializer(many=True)


class StateAtStep(APIView):
    @extend_schema(
        summary="Read the state before and after a step",
        parameters=[AtEvent],
        responses={200: StateSerializer, **error_responses(400, 409, 410)},
    )
    def get(self, request: Request, id: UUID) -> Response:
        task = find_task(tasks_for(request.user).select_related("agent"), id)
        step = step_at(task, AtEvent.read(request.query_params)["seq"])
        return Response(StateSerializer(state_around(task, step, request.user)).data)


class Compare(APIView):
    @extend_schema(
        summary="Compare two tasks, step against step",
        responses={200: ComparisonSerializer, **error_responses(410)},
    )
    def get(self, request: Request, id: UUID, other: UUID) -> Response:
        tasks = tasks_for(request.user).select_related("agent", "requester")
        return Response(ComparisonSerializer(Comparison(find_task(tasks, id), find_task(tasks, other))).data)
