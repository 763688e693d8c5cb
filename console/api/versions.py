"""Versions, their promotion and rollback, shadow traffic and canaries."""

from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.access import require
from console.actions.definitions import define_agent
from console.actions.errors import Conflict, Invalid, NotFound
from console.actions.releases import drafts, gate, mirrors, promotion, rollouts
from console.actions.submissions import find_agent
from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText, Input
from console.api.outputs import TextOrNull
from console.api.schema import errors
from console.models import Mirror, Rollout, Version
from console.policy.roles import Verb

M = TypeVar("M", bound=Model)


class OfAgent(Input):
    agent = FreeText(required=False, help_text="Only this agent's.")


def observed(request: Request, rows: QuerySet[M], id: int) -> M:
    require(request.user, Verb.OBSERVE)
    if (row := rows.filter(pk=id).first()) is None:
        raise NotFound(f"There is no such {rows.model._meta.verbose_name}.")
    return row


def of_agent(request: Request, rows: QuerySet[M], path: str = "agent") -> QuerySet[M]:
    require(request.user, Verb.OBSERVE)
    name = OfAgent.read(request.query_params).get("agent")
    return rows.filter(**{path: find_agent(name)}) if name else rows


VERSIONS = Version.objects.select_related("agent")
_ROLLOUTS = Rollout.objects.select_related("agent", "candidate", "baseline")


class VersionSerializer(serializers.ModelSerializer[Version]):
    agent = serializers.CharField(source="agent.name")
    graph = TextOrNull(help_text="Null for a defined agent.")
    in_service = serializers.SerializerMethodField()

    class Meta:
        model = Version
        fields = read_only_fields = (
            *("id", "agent", "number", "graph", "definition", "author", "note", "created_at", "in_service"),
        )

    def get_in_service(self, version: Version) -> bool:
        return version.agent.version_id == version.pk


class VersionDetailSerializer(VersionSerializer):
    diff = serializers.SerializerMethodField(help_text="From the version before it, by setting.")
    obstacles = serializers.SerializerMethodField(help_text="What blocks its canary and its promotion.")

    class Meta(VersionSerializer.Meta):
        fields = read_only_fields = (*VersionSerializer.Meta.fields, "diff", "obstacles")  # type: ignore[assignment]

    def get_diff(self, version: Version) -> dict[str, list[str]]:
        return drafts.diff(version.agent.versions.filter(number__lt=version.number).first(), version)

    def get_obstacles(self, version: Version) -> list[str]:
        return [] if self.get_in_service(version) else gate.obstacles(version.agent, version)


class DraftSerializer(Body):
    agent = FreeText()
    graph = FreeText(required=False, help_text="A loaded graph. Left out: the one in service.")
    configurable = serializers.DictField(
        required=False, help_text="The whole of it. Left out: as in service."
    )
    definition = serializers.DictField(required=False, help_text="For a defined agent: its keys in `apply`.")
    note = FreeText(default="", allow_blank=True)


class PromotionSerializer(Body):
    override = FreeText(
        default="", allow_blank=True, help_text="An admin's reason to go on although blocked."
    )


class ShareSerializer(Body):
    percent = serializers.IntegerField(default=rollouts.USUAL_PERCENT)


class NewCanarySerializer(ShareSerializer, PromotionSerializer):
    per = Choice(Rollout.Per.choices, default=Rollout.Per.THREAD.value, help_text="What stays on one side.")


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
        return mirrors.summary(rollout) if rollout.kind == Rollout.Kind.SHADOW else rollout.figures


class MirrorSerializer(serializers.ModelSerializer[Mirror]):
    class Meta:
        model = Mirror
        fields = read_only_fields = (
            *("live", "shadow", "compared", "outcome_differs", "actions_differ", "answer_differs"),
        )


def _answer(request: Request, id: int, status: int = 200) -> Response:
    return Response(VersionDetailSerializer(observed(request, VERSIONS, id)).data, status)


@extend_schema_view(get=extend_schema(summary="List versions, newest first", parameters=[OfAgent]))
class Versions(ListAPIView[Version]):
    serializer_class = VersionSerializer

    def get_queryset(self) -> QuerySet[Version]:
        return of_agent(self.request, VERSIONS.all())

    @extend_schema(
        summary="Save a draft",
        request=DraftSerializer,
        responses={201: VersionDetailSerializer, **errors(409)},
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
        return _answer(request, version.pk, 201)


class OneVersion(APIView):
    @extend_schema(summary="Read a version, and what blocks it", responses=VersionDetailSerializer)
    def get(self, request: Request, id: int) -> Response:
        return _answer(request, id)


class Promote(APIView):
    @extend_schema(
        summary="Put a version in service",
        request=PromotionSerializer,
        responses={200: VersionDetailSerializer, **errors(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = PromotionSerializer.read(request.data)
        promotion.promote(observed(request, VERSIONS, id), actor=actor(request), **body)
        return _answer(request, id)


class RollBack(APIView):
    @extend_schema(
        summary="Take a version out of service, and answer with the one that is back",
        request=None,
        responses={200: VersionDetailSerializer, **errors(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        return _answer(request, promotion.roll_back(observed(request, VERSIONS, id), actor=actor(request)).pk)


class Shadow(APIView):
    @extend_schema(
        summary="Mirror a share of live tasks to a version",
        request=ShareSerializer,
        responses={201: RolloutSerializer, **errors(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = ShareSerializer.read(request.data)
        started = rollouts.start_shadow(observed(request, VERSIONS, id), actor=actor(request), **body)
        return Response(RolloutSerializer(started).data, 201)


class Canary(APIView):
    @extend_schema(
        summary="Send a share of live tasks to a version",
        request=NewCanarySerializer,
        responses={201: RolloutSerializer, **errors(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        body = NewCanarySerializer.read(request.data)
        started = rollouts.start_canary(observed(request, VERSIONS, id), actor=actor(request), **body)
        return Response(RolloutSerializer(started).data, 201)


@extend_schema_view(get=extend_schema(summary="List canaries and shadow traffic", parameters=[OfAgent]))
class Rollouts(ListAPIView[Rollout]):
    serializer_class = RolloutSerializer

    def get_queryset(self) -> QuerySet[Rollout]:
        return of_agent(self.request, _ROLLOUTS.all())


class OneRollout(APIView):
    @extend_schema(summary="Read a rollout's figures", responses=RolloutDetailSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(RolloutDetailSerializer(observed(request, _ROLLOUTS, id)).data)


class Stop(APIView):
    @extend_schema(summary="Stop a rollout", request=None, responses={200: RolloutSerializer, **errors(409)})
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        rollouts.stop_rollout(rollout := observed(request, _ROLLOUTS, id), actor=actor(request))
        return Response(RolloutSerializer(rollout).data)


@extend_schema_view(get=extend_schema(summary="List the tasks that were mirrored, newest first"))
class Mirrors(ListAPIView[Mirror]):
    serializer_class = MirrorSerializer
    queryset = Mirror.objects.none()  # Tells the schema the model.

    def get_queryset(self) -> QuerySet[Mirror]:
        return observed(self.request, _ROLLOUTS, self.kwargs["id"]).mirrors.all()
