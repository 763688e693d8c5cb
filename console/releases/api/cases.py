"""Sets of cases."""

from typing import IO, Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import Body, FreeText
from console.api.outputs import TextOrNull
from console.api.pagination import OldestFirst
from console.api.schema import error_responses
from console.models import Case, CaseSet
from console.policy.roles import Verb
from console.queries.access import require
from console.queries.agents import find_agent
from console.releases.actions import cases
from console.releases.actions.recording import case_from_task
from console.releases.api.lookups import OfAgent, filter_by_agent, find_row

_SETS = CaseSet.objects.select_related("agent")


class SetSerializer(serializers.ModelSerializer[CaseSet]):
    agent = serializers.CharField(source="agent.name")

    class Meta:
        model = CaseSet
        fields = read_only_fields = ("id", "agent", "name", "size", "revision")


class NewSetSerializer(Body):
    agent = FreeText()
    name = FreeText()


class CaseSerializer(serializers.ModelSerializer[Case]):
    user = TextOrNull(help_text="The end user for whom it runs.")

    class Meta:
        model = Case
        fields = read_only_fields = (
            *("id", "set", "name", "input", "history", "checks", "model_labelled", "source", "author"),
            *("user", "context", "config", "metadata"),
        )


class ImportedSerializer(serializers.Serializer[Any]):
    added = serializers.IntegerField()
    already_there = serializers.IntegerField()


class IntoSetSerializer(Body):
    set = FreeText(default="", help_text="The set's name. It is created if it is missing.")


@extend_schema_view(get=extend_schema(summary="List sets of cases", parameters=[OfAgent]))
class Sets(ListAPIView[CaseSet]):
    serializer_class = SetSerializer

    def get_queryset(self) -> QuerySet[CaseSet]:
        return filter_by_agent(self.request, _SETS.all())

    @extend_schema(
        summary="Add a set, unless it is there",
        request=NewSetSerializer,
        responses={200: SetSerializer, **error_responses(409)},
    )
    def post(self, request: Request) -> Response:
        require(request.user, Verb.RELEASE)
        body = NewSetSerializer.read(request.data)
        case_set = cases.ensure_set(find_agent(body["agent"]), body["name"], actor=actor(request))
        return Response(SetSerializer(case_set).data)


class OneSet(APIView):
    @extend_schema(summary="Remove a set, with its reports", responses={204: None, **error_responses(409)})
    def delete(self, request: Request, id: int) -> Response:
        cases.remove_set(find_row(request, _SETS, id), actor=actor(request))
        return Response(status=204)


@extend_schema_view(get=extend_schema(summary="List a set's cases"))
class Cases(ListAPIView[Case]):
    serializer_class = CaseSerializer
    pagination_class = OldestFirst
    queryset = Case.objects.none()  # Tells the schema the model.

    def get_queryset(self) -> QuerySet[Case]:
        return find_row(self.request, _SETS, self.kwargs["id"]).cases.all()

    @extend_schema(
        summary="Add a case, written as a line of JSON Lines",
        request=OpenApiTypes.OBJECT,
        responses={201: CaseSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        case = cases.add_case(find_row(request, _SETS, id), dict(request.data), actor=actor(request))
        return Response(CaseSerializer(case).data, 201)


class OneCase(APIView):
    @extend_schema(
        summary="Rewrite a case",
        request=OpenApiTypes.OBJECT,
        responses={200: CaseSerializer, **error_responses(409)},
    )
    def put(self, request: Request, id: int) -> Response:
        case = cases.change_case(
            find_row(request, Case.objects.all(), id), dict(request.data), actor=actor(request)
        )
        return Response(CaseSerializer(case).data)

    @extend_schema(summary="Remove a case", responses={204: None, **error_responses(409)})
    def delete(self, request: Request, id: int) -> Response:
        cases.remove_case(find_row(request, Case.objects.all(), id), actor=actor(request))
        return Response(status=204)


class _RawFileParser(BaseParser):
    media_type = "*/*"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        return {"content": stream.read()}


class Import(APIView):
    parser_classes = [_RawFileParser]

    @extend_schema(
        summary="Import a CSV or JSON Lines file, all or nothing",
        parameters=[OpenApiParameter("encoding", str, description="Such as `cp1252`, if it is not UTF-8.")],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: ImportedSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        content = dict(request.data).get("content", b"")
        encoding = request.query_params.get("encoding", "")
        imported = cases.import_cases(
            find_row(request, _SETS, id), content, actor=actor(request), encoding=encoding
        )
        return Response(ImportedSerializer(imported).data)


class FromTask(APIView):
    @extend_schema(
        summary="Make a case of a task",
        request=IntoSetSerializer,
        responses={200: CaseSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        name = IntoSetSerializer.read(request.data)["set"]
        return Response(CaseSerializer(case_from_task(id, set_name=name, actor=actor(request))).data)
