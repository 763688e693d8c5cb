"""Tools' rules on arguments."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.approvals import argument_rules as actions
from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText, Input
from console.api.outputs import VIA_HELP, TextOrNull
from console.api.pagination import OldestFirst
from console.models import ArgumentRule, ToolRule
from console.policy.roles import Verb
from console.queries.access import require
from console.queries.argument_rules import find_tool, preview_rules, rules_of


class ToolSerializer(serializers.ModelSerializer[ToolRule]):
    agent = serializers.CharField(source="agent.name")
    risk = TextOrNull(help_text="Null if it is unclassed.")
    via = TextOrNull(help_text=VIA_HELP)
    asks_until_classed = serializers.BooleanField(
        source="asks_for_want_of_class",
        help_text="It has no class, and so asks. An unclassed function does not, nor a node until it writes.",
    )

    class Meta:
        model = ToolRule
        fields = read_only_fields = (
            *("id", "agent", "kind", "name", "via", "description"),
            *("risk", "asks_until_classed", "state_only", "schema"),
        )


class ToolFilter(Input):
    agent = serializers.CharField(source="agent__name__iexact", required=False)
    name = serializers.CharField(source="name__iexact", required=False)


class ArgumentRuleSerializer(Body):
    when = FreeText(allow_blank=True, default="", help_text="Such as `amount <= 50`. Empty: every call.")
    effect = Choice(ArgumentRule.Effect.choices)
    spot_check = serializers.IntegerField(
        default=0, help_text="With `run`: the percentage of its calls that ask all the same."
    )
    approvals = serializers.IntegerField(default=1, help_text="How many people must approve.")
    group = FreeText(
        allow_null=True, default=None, help_text="The group whose members may approve. Null: any operator."
    )
    not_requester = serializers.BooleanField(default=False)
    expiry = serializers.IntegerField(allow_null=True, default=None, help_text="Seconds.")
    escalate_after = serializers.IntegerField(allow_null=True, default=None, help_text="Seconds.")
    escalate_to = FreeText(allow_null=True, default=None, help_text="A group that may then approve too.")


class ArgumentRulesSerializer(Body):
    rules = ArgumentRuleSerializer(many=True, help_text="The complete list. The first match decides.")


class OutcomeSerializer(serializers.Serializer[Any]):
    effect = Choice(ArgumentRule.Effect.choices, help_text="At L3.")
    why = TextOrNull()
    rule = serializers.IntegerField(allow_null=True, help_text="The rule's position in the list, from 1.")
    terms = serializers.DictField(help_text="If it asks: `approvals`, `group` and so on, as in a rule.")


class TrialSerializer(serializers.Serializer[Any]):
    call = serializers.IntegerField(source="call.pk")
    task = serializers.UUIDField(source="call.task_id")
    args = serializers.JSONField(source="call.args", allow_null=True)
    before = OutcomeSerializer()
    after = OutcomeSerializer()
    changed = serializers.BooleanField()


class PreviewSerializer(serializers.Serializer[Any]):
    calls = TrialSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())


@extend_schema_view(get=extend_schema(summary="List agents' tools and nodes", parameters=[ToolFilter]))
class Tools(ListAPIView[ToolRule]):
    queryset = ToolRule.objects.none()  # Tells the schema the model.
    serializer_class = ToolSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[ToolRule]:
        require(self.request.user, Verb.OBSERVE)
        tools = ToolRule.objects.present().select_related("agent")
        return tools.filter(**ToolFilter.read(self.request.query_params))


class Rules(APIView):
    @extend_schema(summary="Read a tool's rules on arguments", responses=ArgumentRulesSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response({"rules": rules_of(find_tool(id, actor=actor(request)))})

    @extend_schema(
        summary="Replace a tool's rules", request=ArgumentRulesSerializer, responses=ArgumentRulesSerializer
    )
    def put(self, request: Request, id: int) -> Response:
        tool = find_tool(id, actor=actor(request))
        actions.set_rules(tool, ArgumentRulesSerializer.read(request.data)["rules"], actor=actor(request))
        return Response({"rules": rules_of(tool)})


class Preview(APIView):
    @extend_schema(
        summary="See how rules would judge recent calls",
        request=ArgumentRulesSerializer,
        responses=PreviewSerializer,
    )
    def post(self, request: Request, id: int) -> Response:
        tool = find_tool(id, actor=actor(request))
        found = preview_rules(tool, ArgumentRulesSerializer.read(request.data)["rules"], actor=actor(request))
        return Response(PreviewSerializer(found).data)
