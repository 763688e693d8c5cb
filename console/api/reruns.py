"""Replaying and forking a task."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.tasks.reruns import fork_task, replay_task
from console.api.authentication import actor
from console.api.inputs import Body, Choice
from console.api.schema import error_responses
from console.api.tasks import MODES, TaskSerializer
from console.models import Task
from console.playback.state import state_at_checkpoint


class ForkSerializer(Body):
    seq = serializers.IntegerField(help_text="The fork starts at the top-level step that holds this event.")
    state = serializers.JSONField(
        allow_null=True, default=None, help_text="An update to the state, merged as a node's would be."
    )
    mode = Choice(MODES, allow_null=True, default=None, help_text="In a live fork, every action asks.")


class Replay(APIView):
    @extend_schema(
        summary="Run a task again from its ledger",
        request=None,
        responses={202: TaskSerializer, **error_responses(409, 410)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        Body.read(request.data)
        return Response(TaskSerializer(replay_task(id, actor=actor(request))).data, 202)


class Fork(APIView):
    @extend_schema(
        summary="Fork a task from a step",
        request=ForkSerializer,
        responses={202: TaskSerializer, **error_responses(409, 410)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        body = ForkSerializer.read(request.data)
        mode = body["mode"] or Task.Mode.SHADOW
        task = fork_task(
            id,
            body["seq"],
            state_in=state_at_checkpoint,
            state=body["state"],
            mode=mode,
            actor=actor(request),
        )
        return Response(TaskSerializer(task).data, 202)
