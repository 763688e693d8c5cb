"""Running sets of cases, and the reports."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import Body, FreeText
from console.api.schema import error_responses
from console.models import Attempt, Evaluation
from console.releases.actions import evaluations
from console.releases.api.lookups import OfAgent, filter_by_agent, find_row
from console.releases.api.versions import VERSIONS
from console.releases.queries import reports

_EVALUATIONS = Evaluation.objects.select_related("set__agent", "candidate", "baseline")


class SetsToRunSerializer(Body):
    sets = serializers.ListField(child=FreeText(), default=list, help_text="The sets' names. Default: all.")


class EvaluationSerializer(serializers.ModelSerializer[Evaluation]):
    agent = serializers.CharField(source="set.agent.name")
    set = serializers.CharField(source="set.name")
    candidate = serializers.IntegerField(source="candidate.number")
    baseline = serializers.IntegerField(source="baseline.number", allow_null=True)

    class Meta:
        model = Evaluation
        fields = read_only_fields = (
            *("id", "agent", "set", "candidate", "baseline", "status", "done", "total", "figures", "faults"),
            *("started_by", "started_at", "ended_at"),
        )


class StartedSerializer(serializers.Serializer[Any]):
    results = EvaluationSerializer(many=True)


class GradedSerializer(serializers.ModelSerializer[Attempt]):
    class Meta:
        model = Attempt
        fields = read_only_fields = ("task", "judge", "passed", "marks", "faults", "score", "cost", "seconds")


class PairSerializer(serializers.Serializer[reports.Pair]):
    name = serializers.CharField(source="candidate.name")
    model_labelled = serializers.BooleanField(source="candidate.model_labelled")
    flip = serializers.CharField(allow_null=True, help_text="`broke` or `fixed`.")
    candidate = GradedSerializer()
    baseline = GradedSerializer(allow_null=True)


class ReportSerializer(EvaluationSerializer):
    waits_for_level = serializers.SerializerMethodField(help_text="The level is L1, so nothing runs.")
    cases = serializers.SerializerMethodField()

    class Meta(EvaluationSerializer.Meta):
        fields = read_only_fields = (*EvaluationSerializer.Meta.fields, "waits_for_level", "cases")  # type: ignore[assignment]

    def get_waits_for_level(self, run: Evaluation) -> bool:
        return evaluations.waits_for_level(run)

    @extend_schema_field(PairSerializer(many=True))
    def get_cases(self, run: Evaluation) -> Any:
        return [PairSerializer(pair).data for pair in reports.pairs(run)]


class Evaluate(APIView):
    @extend_schema(
        summary="Run sets on a version and on the one in service",
        request=SetsToRunSerializer,
        responses={202: StartedSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        names = SetsToRunSerializer.read(request.data)["sets"]
        runs = evaluations.evaluate(find_row(request, VERSIONS, id), set_names=names, actor=actor(request))
        return Response(StartedSerializer({"results": runs}).data, 202)


@extend_schema_view(get=extend_schema(summary="List evaluations, newest first", parameters=[OfAgent]))
class Evaluations(ListAPIView[Evaluation]):
    serializer_class = EvaluationSerializer

    def get_queryset(self) -> QuerySet[Evaluation]:
        return filter_by_agent(self.request, _EVALUATIONS.all(), "set__agent")


class OneEvaluation(APIView):
    @extend_schema(summary="Read an evaluation's report", responses=ReportSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(ReportSerializer(find_row(request, _EVALUATIONS, id)).data)


class Cancel(APIView):
    @extend_schema(
        summary="Cancel an evaluation",
        request=None,
        responses={200: EvaluationSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        evaluations.cancel_evaluation(find_row(request, _EVALUATIONS, id), actor=actor(request))
        return Response(EvaluationSerializer(find_row(request, _EVALUATIONS, id)).data)
