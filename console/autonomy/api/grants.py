"""Listing and revoking grants. One is given by deciding an approval with `remember`."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.approvals.grants import revoke_grant
from console.api.authentication import actor
from console.api.inputs import Body, Input
from console.api.pagination import OldestFirst
from console.models import Grant
from console.queries.grants import grants_in_force


class GrantSerializer(serializers.ModelSerializer[Grant]):
    agent = serializers.CharField(source="tool.agent.name")
    tool = serializers.CharField(source="tool.name")
    scope = serializers.CharField(help_text="`task` or `thread`.")
    by = serializers.CharField(source="by.username")

    class Meta:
        model = Grant
        fields = read_only_fields = (
            "id",
            "agent",
            "tool",
            "scope",
            "task",
            "thread",
            "by",
            "created_at",
            "uses",
        )


class GrantFilter(Input):
    thread = serializers.UUIDField(required=False)


@extend_schema_view(get=extend_schema(summary="List the grants in force", parameters=[GrantFilter]))
class Grants(ListAPIView[Grant]):
    queryset = Grant.objects.none()  # Tells the schema the model.
    serializer_class = GrantSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Grant]:
        return grants_in_force(actor(self.request), GrantFilter.read(self.request.query_params).get("thread"))


class Revoke(APIView):
    @extend_schema(summary="Revoke a grant", request=None, responses=GrantSerializer)
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        return Response(GrantSerializer(revoke_grant(id, actor=actor(request))).data)
