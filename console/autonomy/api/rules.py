"""Proposed rules, and the export of those in force."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.argument_rules import ArgumentRuleSerializer
from console.api.authentication import actor
from console.api.inputs import Input
from console.autonomy.queries.export import export_rules
from console.autonomy.queries.proposals import assess_tools

_YAML = "application/yaml; charset=utf-8"


class AgentFilter(Input):
    agent = serializers.CharField(required=False, allow_blank=True)


class ProposalSerializer(serializers.Serializer[Any]):
    tool_id = serializers.IntegerField(source="tool.pk")
    agent = serializers.CharField(source="tool.agent.name")
    tool = serializers.CharField(source="tool.name")
    when = serializers.CharField(source="finding.when")
    passed = serializers.IntegerField(source="finding.passed", help_text="All were approved unedited.")
    tasks = serializers.IntegerField(source="finding.tasks", help_text="The sample size behind the bound.")
    decided = serializers.IntegerField(help_text="The tool's approvals that today's rules would ask again.")
    not_approved = serializers.IntegerField(help_text="Of `decided`. The rule passes none of them.")
    miss_bound = serializers.FloatField(source="finding.miss_bound", help_text="At 95% confidence.")
    ignored = serializers.ListField(
        child=serializers.CharField(),
        source="finding.ignored",
        help_text="Arguments that may have any value.",
    )
    rules = ArgumentRuleSerializer(many=True, help_text="The tool's whole list, to preview and to put.")


class ProposalsSerializer(serializers.Serializer[Any]):
    results = ProposalSerializer(many=True)


class Proposals(APIView):
    @extend_schema(
        summary="List the rules that past decisions support",
        parameters=[AgentFilter],
        responses=ProposalsSerializer,
    )
    def get(self, request: Request) -> Response:
        found = assess_tools(actor=actor(request), **AgentFilter.read(request.query_params))
        return Response(ProposalsSerializer({"results": [one for one in found if one.finding]}).data)


class Export(APIView):
    @extend_schema(
        summary="Export tools' classes and rules for `apply`",
        parameters=[AgentFilter],
        responses={(200, _YAML): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> HttpResponse:
        text = export_rules(actor=actor(request), **AgentFilter.read(request.query_params))
        headers = {"Content-Disposition": content_disposition_header(True, "rules.yaml")}
        return HttpResponse(text, content_type=_YAML, headers=headers)
