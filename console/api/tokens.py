"""Listing and revoking tokens. None is issued here: a leaked token could then outlive its revocation."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.actions.accounts.tokens import revoke_token
from console.api.authentication import actor
from console.api.inputs import Body
from console.models import ApiToken
from console.queries.access import tokens_for


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = ApiToken
        fields = read_only_fields = (
            "id",
            "user",
            "name",
            "prefix",
            "created_at",
            "last_used_at",
            "expires_at",
            "revoked_at",
        )


@extend_schema_view(get=extend_schema(summary="List your tokens, or everyone's for an admin"))
class Tokens(ListAPIView[ApiToken]):
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[ApiToken]:
        return tokens_for(self.request.user).select_related("user")


class Revoke(APIView):
    @extend_schema(summary="Revoke a token", request=None, responses=TokenSerializer)
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        return Response(TokenSerializer(revoke_token(id, actor=actor(request))).data)
