"""Shadow traffic and canaries."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import Body, Choice
from console.api.outputs import TextOrNull
from console.api.schema import error_responses
from console.models import Mirror, Rollout
from console.releases.actions import rollouts
from console.releases.api.lookups import OfAgent, filter_by_agent, find_row
from console.releases.api.versions import VERSIONS, PromotionSerializer
from console.releases.queries.shadow_traffic import summary

_ROLLOUTS = Rollout.objects.select_related("agent", "candidate", "baseline")


class ShareSerializer(Body):
    percent = serializers.IntegerField(default=rollouts.DEFAULT_PERCENT)


class NewCanarySerializer(ShareSerializer, PromotionSerializer):
    per = Choice(
        Rollout.Per.choices, default=Rollout.Per.THREAD.value, help_text="The unit that stays on one version."
    )


class RolloutSerializer(serializers.ModelSerializer[Rollout]):
    agent = serializers.CharField(source="agent.name")
    candidate = serializers.IntegerField(source="candidate.number")
    baseline = serializers.IntegerField(source="baseline.number")
    reason = TextOrNull(help_text="Why it ended.")

    class Meta:
        model = Rollout
        fields = read_only_fields = (
            *("id", "agent", "kind", "candidate", "baseline", "percent", "per", "status", "reason"),
            *("started_by", "started_at", "ended_at"),
        )


class RolloutDetailSerializer(RolloutSerializer):
    figures = serializers.SerializerMethodField()

    class Meta(RolloutSerializer.Meta):
        fields = read_only_fields = (*RolloutSerializer.Meta.fields, "figures")  # type: ignore[assignment]

    def get_figures(self, rollout: Rollout) -> dict[str, Any]:
        return summary(rollout) if rollout.kind == Rollout.Kind.SHADOW else rollout.figures


class MirrorSerializer(serializers.ModelSerializer[Mirror]):
    class Meta:
        model = Mirror
        fields = read_only_fields = (
            *("live", "shadow", "compared", "outcome_differs", "actions_differ", "answer_differs"),
        )


class Shadow(APIView):
    @extend_schema(
        summary="Mirror a share of live tasks to a version",
        request=ShareSerializer,
        responses={201: RolloutSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = ShareSerializer.read(request.data)
        started = rollouts.start_shadow(find_row(request, VERSIONS, id), actor=actor(request), **body)
        return Response(RolloutSerializer(started).data, 201)


class Canary(APIView):
    @extend_schema(
        summary="Send a share of live tasks to a version",
        request=NewCanarySerializer,
        responses={201: RolloutSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = NewCanarySerializer.read(request.data)
        started = rollouts.start_canary(find_row(request, VERSIONS, id), actor=actor(request), **body)
        return Response(RolloutSerializer(started).data, 201)


@extend_schema_view(get=extend_schema(summary="List canaries and shadow traffic", parameters=[OfAgent]))
class Rollouts(ListAPIView[Rollout]):
    serializer_class = RolloutSerializer

    def get_queryset(self) -> QuerySet[Rollout]:
        return filter_by_agent(self.request, _ROLLOUTS.all())


class OneRollout(APIView):
    @extend_schema(summary="Read a rollout's figures", responses=RolloutDetailSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(RolloutDetailSerializer(find_row(request, _ROLLOUTS, id)).data)


class Stop(APIView):
    @extend_schema(
        summary="Stop a rollout", request=None, responses={200: RolloutSerializer, **error_responses(409)}
    )
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        rollouts.stop_rollout(rollout := find_row(request, _ROLLOUTS, id), actor=actor(request))
        return Response(RolloutSerializer(rollout).data)


@extend_schema_view(get=extend_schema(summary="List the tasks that were mirrored, newest first"))
class Mirrors(ListAPIView[Mirror]):
    serializer_class = MirrorSerializer
    queryset = Mirror.objects.none()  # Tells the schema the model.

    def get_queryset(self) -> QuerySet[Mirror]:
        return find_row(self.request, _ROLLOUTS, self.kwargs["id"]).mirrors.all()
