from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.agents.levels import set_level
from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText
from console.models import Agent, LevelChange
from console.policy.levels import Level
from console.policy.roles import Verb
from console.queries.access import require


class LevelsSerializer(serializers.Serializer[Any]):
    level = Choice(Level.choices, help_text="The global level. `reason`, `by` and `at` belong to it.")
    reason = serializers.CharField(allow_null=True)
    by = serializers.CharField(allow_null=True)
    at = serializers.DateTimeField(allow_null=True)
    agents = serializers.DictField(
        child=Choice(Level.choices), help_text="The agents that were given a level. The stricter one applies."
    )


class NewLevelSerializer(Body):
    level = Choice(Level.choices)
    reason = FreeText()
    # Not blank: a script's unset variable must not switch every agent.
    agent = FreeText(allow_null=True, default=None, help_text="Left out, the global level is set.")


class LevelChangeSerializer(serializers.ModelSerializer[LevelChange]):
    agent = serializers.CharField(
        source="agent.name", allow_null=True, help_text="Null for the global level."
    )

    class Meta:
        model = LevelChange
        fields = read_only_fields = ("id", "agent", "level", "previous", "reason", "by", "at")


class Levels(APIView):
    @extend_schema(summary="Read the levels", responses=LevelsSerializer)
    def get(self, request: Request) -> Response:
        newest = LevelChange.objects.filter(agent=None).values("level", "reason", "by", "at").first()
        agents = dict(Agent.objects.exclude(level="").values_list("name", "level"))
        return Response(LevelsSerializer({"level": Level.L3, **(newest or {}), "agents": agents}).data)

    @extend_schema(summary="Set a level", request=NewLevelSerializer, responses=LevelsSerializer)
    def put(self, request: Request) -> Response:
        body = NewLevelSerializer.read(request.data)
        set_level(body["level"], body["reason"], actor=actor(request), agent_name=body["agent"])
        return self.get(request)


@extend_schema_view(get=extend_schema(summary="List the changes of level, newest first"))
class History(ListAPIView[LevelChange]):
    serializer_class = LevelChangeSerializer

    def get_queryset(self) -> QuerySet[LevelChange]:
        require(self.request.user, Verb.OBSERVE)
        return LevelChange.objects.select_related("agent").defer("agent__input_schema")
