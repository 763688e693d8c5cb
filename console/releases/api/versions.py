"""Versions, and their promotion and rollback."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.agents.definitions import define_agent
from console.api.authentication import actor
from console.api.inputs import Body, FreeText
from console.api.outputs import TextOrNull
from console.api.schema import error_responses
from console.errors import Conflict, Invalid
from console.models import Version
from console.policy.roles import Verb
from console.queries.access import require
from console.queries.agents import find_agent
from console.releases.actions import drafts, promotion
from console.releases.api.lookups import OfAgent, filter_by_agent, find_row
from console.releases.queries.obstacles import obstacles
from console.releases.queries.versions import diff

VERSIONS = Version.objects.select_related("agent")


class VersionSerializer(serializers.ModelSerializer[Version]):
    agent = serializers.CharField(source="agent.name")
    graph = TextOrNull(help_text="Null for a defined agent.")
    fingerprint = TextOrNull(help_text="Of the project's code when the version was made.")
    in_service = serializers.SerializerMethodField()

    class Meta:
        model = Version
        fields = read_only_fields = (
            *("id", "agent", "number", "graph", "definition", "author", "note", "created_at", "in_service"),
            "fingerprint",
        )

    def get_in_service(self, version: Version) -> bool:
        return version.agent.version_id == version.pk


class VersionDetailSerializer(VersionSerializer):
    diff = serializers.SerializerMethodField(help_text="From the version before it, by setting.")
    obstacles = serializers.SerializerMethodField(help_text="What blocks its canary and its promotion.")

    class Meta(VersionSerializer.Meta):
        fields = read_only_fields = (*VersionSerializer.Meta.fields, "diff", "obstacles")  # type: ignore[assignment]

    def get_diff(self, version: Version) -> dict[str, list[str]]:
        return diff(version.agent.versions.filter(number__lt=version.number).first(), version)

    def get_obstacles(self, version: Version) -> list[str]:
        return [] if self.get_in_service(version) else obstacles(version.agent, version)


class DraftSerializer(Body):
    agent = FreeText()
    graph = FreeText(required=False, help_text="A loaded graph. Default: the one in service.")
    configurable = serializers.DictField(
        required=False, help_text="The complete configuration. Default: the one in service."
    )
    definition = serializers.DictField(required=False, help_text="For a defined agent: its keys in `apply`.")
    note = FreeText(default="", allow_blank=True)


class PromotionSerializer(Body):
    override = FreeText(
        default="", allow_blank=True, help_text="An admin's reason to proceed despite the obstacles."
    )


def _version_response(request: Request, id: int, status: int = 200) -> Response:
    return Response(VersionDetailSerializer(find_row(request, VERSIONS, id)).data, status)


@extend_schema_view(get=extend_schema(summary="List versions, newest first", parameters=[OfAgent]))
class Versions(ListAPIView[Version]):
    serializer_class = VersionSerializer

    def get_queryset(self) -> QuerySet[Version]:
        return filter_by_agent(self.request, VERSIONS.all())

    @extend_schema(
        summary="Save a draft",
        request=DraftSerializer,
        responses={201: VersionDetailSerializer, **error_responses(409)},
    )
    def post(self, request: Request) -> Response:
        require(user := actor(request), Verb.CONFIGURE)
        body = DraftSerializer.read(request.data)
        agent, note = find_agent(body["agent"]), body["note"]
        if "definition" not in body:
            graph, configurable = body.get("graph"), body.get("configurable")
            version = drafts.configure_graph(agent, graph, configurable, actor=user, note=note)
        elif "graph" in body or "configurable" in body:
            raise Invalid(
                "A version has a definition, or else a graph and its configuration.", field="definition"
            )
        else:
            version = define_agent(agent.name, body["definition"], actor=user, note=note, in_service=False)
        if version is None:
            raise Conflict("Nothing has changed: there is such a version already.")
        return _version_response(request, version.pk, 201)


class OneVersion(APIView):
    @extend_schema(summary="Read a version, and what blocks it", responses=VersionDetailSerializer)
    def get(self, request: Request, id: int) -> Response:
        return _version_response(request, id)


class Promote(APIView):
    @extend_schema(
        summary="Put a version in service",
        request=PromotionSerializer,
        responses={200: VersionDetailSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = PromotionSerializer.read(request.data)
        promotion.promote(find_row(request, VERSIONS, id), actor=actor(request), **body)
        return _version_response(request, id)


class RollBack(APIView):
    @extend_schema(
        summary="Take a version out of service, and return the one that replaces it",
        request=None,
        responses={200: VersionDetailSerializer, **error_responses(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        return _version_response(
            request, promotion.roll_back(find_row(request, VERSIONS, id), actor=actor(request)).pk
        )
