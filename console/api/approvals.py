from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.access import approvals_for
from console.actions.approvals import decide
from console.actions.errors import NotFound
from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText, Input
from console.api.outputs import TextOrNull
from console.api.pagination import OldestFirst
from console.api.schema import errors
from console.models import Approval
from console.policy.questions import Decision


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    tool = TextOrNull()
    decisions = serializers.ListField(
        child=Choice(Decision.choices), help_text="The decisions that it takes."
    )
    message = TextOrNull()
    decided_by = TextOrNull()

    class Meta:
        model = Approval
        fields = read_only_fields = (
            *("id", "task", "call", "kind", "tool", "args", "status", "reason", "description", "schema"),
            *("decisions", "edited_args", "message", "value", "decided_by"),
            *("needed", "votes", "groups", "revision", "escalates_at"),
            *("created_at", "expires_at", "decided_at"),
        )


class RulingSerializer(Body):
    decision = Choice(Decision.choices)
    args = serializers.JSONField(required=False, allow_null=True, help_text="For `edit`: all the arguments.")
    message = FreeText(
        required=False, allow_blank=True, allow_null=True, help_text="A reason, or the text of a response."
    )
    value = serializers.JSONField(required=False, allow_null=True, help_text="The answer to a question.")
    revision = serializers.IntegerField(
        required=False,
        allow_null=True,
        help_text="The card's, as you read it. Needed once someone has edited it.",
    )

    def validate_message(self, message: str | None) -> str:
        return message or ""


class ApprovalFilter(Input):
    task = serializers.UUIDField(required=False)
    status = Choice(Approval.Status.choices, required=False)
    kind = Choice(Approval.Kind.choices, required=False)


@extend_schema_view(get=extend_schema(summary="List approvals, oldest first", parameters=[ApprovalFilter]))
class Approvals(ListAPIView[Approval]):
    serializer_class = ApprovalSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Approval]:
        return approvals_for(self.request.user).filter(**ApprovalFilter.read(self.request.query_params))


class OneApproval(APIView):
    @extend_schema(summary="Read an approval", responses=ApprovalSerializer)
    def get(self, request: Request, id: int) -> Response:
        if card := approvals_for(request.user).filter(pk=id).first():
            return Response(ApprovalSerializer(card).data)
        raise NotFound("There is no such approval.")


class Decide(APIView):
    @extend_schema(
        summary="Decide an approval",
        request=RulingSerializer,
        responses={200: ApprovalSerializer, **errors(409)},
    )
    def post(self, request: Request, id: int) -> Response:
        card = decide(id, **RulingSerializer.read(request.data), actor=actor(request))
        return Response(ApprovalSerializer(card).data)
