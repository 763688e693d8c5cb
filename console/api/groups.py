"""Approver groups."""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from console.actions.accounts.groups import save_group
from console.api.authentication import actor
from console.api.inputs import Body, FreeText
from console.api.pagination import ByName
from console.policy.roles import Verb
from console.queries.access import require
from console.queries.people import approver_groups, member_names


class GroupSerializer(Body):
    name = FreeText()
    members = serializers.ListField(child=FreeText(), max_length=1000, help_text="User names.")

    def to_representation(self, group: Group) -> dict[str, Any]:
        return {"name": group.name, "members": member_names(group)}


@extend_schema_view(get=extend_schema(summary="List approver groups"))
class Groups(ListAPIView[Group]):
    queryset = Group.objects.none()
    serializer_class = GroupSerializer
    pagination_class = ByName

    def get_queryset(self) -> QuerySet[Group]:
        require(self.request.user, Verb.OBSERVE)
        return approver_groups().prefetch_related("user_set")

    @extend_schema(summary="Add an approver group, or replace its members")
    def put(self, request: Request) -> Response:
        group = save_group(**GroupSerializer.read(request.data), actor=actor(request))
        return Response(GroupSerializer(group).data)
