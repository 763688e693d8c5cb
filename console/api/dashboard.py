"""The dashboard's figures."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.filters import RangeFilter
from console.api.levels import LevelChangeSerializer
from console.api.outputs import TextOrNull
from console.models import Tally
from console.queries.dashboard import figures_for


def _seconds_field(help_text: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=f"{help_text}, in seconds.")


class ApprovalSumsSerializer(serializers.Serializer[Tally]):
    approvals = serializers.IntegerField(help_text="That live tasks asked for.")
    decisions = serializers.IntegerField()
    approved = serializers.IntegerField(help_text="The decisions that approved without an edit.")


class ToolSumsSerializer(ApprovalSumsSerializer):
    name = serializers.CharField(help_text="A tool's, or else `(question)`, `(budget)` or `(in_doubt)`.")


class SumsSerializer(ApprovalSumsSerializer):
    succeeded = serializers.IntegerField()
    failed = serializers.IntegerField()
    cancelled = serializers.IntegerField()
    by_people = serializers.IntegerField(help_text="Manual tasks that a person answered.")
    success_rate = serializers.FloatField(allow_null=True, help_text="Of those that succeeded or failed.")
    latency_mean = _seconds_field("From submission to end")
    model_calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True, help_text="US dollars; null if a price is unknown.")
    known_cost = serializers.FloatField(help_text="Of the calls that have a price.")
    estimated_calls = serializers.IntegerField(help_text="Their tokens are estimates: no usage was reported.")
    unpriced_calls = serializers.IntegerField()
    submitted = serializers.IntegerField(help_text="Live tasks that were submitted.")
    approvals_per_task = serializers.FloatField(allow_null=True, help_text="`approvals` over `submitted`.")


class NamedSumsSerializer(SumsSerializer):
    name = serializers.CharField()


class TotalSerializer(SumsSerializer):
    latency_p50 = _seconds_field("Median latency")
    latency_p95 = _seconds_field("95th percentile of latency")
    decision_p50 = _seconds_field("Median time to decision")
    decision_p95 = _seconds_field("95th percentile of the time to decision")
    most_queued = serializers.IntegerField(source="queued")
    most_running = serializers.IntegerField(source="running")


class PeriodSerializer(TotalSerializer):
    start = serializers.DateTimeField()


class WorkNowSerializer(serializers.Serializer[Any]):
    queued = serializers.IntegerField()
    running = serializers.IntegerField()
    waiting = serializers.IntegerField()
    held = serializers.IntegerField()
    manual = serializers.IntegerField()
    queued_since = serializers.DateTimeField(allow_null=True, help_text="When the oldest became due.")


class LevelMarkSerializer(LevelChangeSerializer):
    by = TextOrNull(help_text="Null for a requester, as is `reason`.")
    reason = TextOrNull()


class DashboardSerializer(serializers.Serializer[Any]):
    now = WorkNowSerializer()
    since = serializers.DateTimeField()
    period_seconds = serializers.IntegerField()
    total = TotalSerializer()
    periods = PeriodSerializer(many=True)
    agents = NamedSumsSerializer(source="agents.rows", many=True)
    models = NamedSumsSerializer(
        source="models.rows", many=True, help_text="Outcomes and latency are those of model requests."
    )
    users = NamedSumsSerializer(source="users.rows", many=True, help_text="Empty for a requester.")
    tools = ToolSumsSerializer(source="tools.rows", many=True, help_text="Those with most approvals.")
    level_changes = LevelMarkSerializer(many=True)


class Dashboard(APIView):
    @extend_schema(
        summary="Read the dashboard's figures", parameters=[RangeFilter], responses=DashboardSerializer
    )
    def get(self, request: Request) -> Response:
        figures = figures_for(actor(request), RangeFilter.read(request.query_params)["range"])
        return Response(DashboardSerializer(figures).data)
