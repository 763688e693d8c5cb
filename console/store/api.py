from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import Body, Choice, FreeText, Input
from console.api.outputs import TextOrNull
from console.models import StoreItem
from console.protocol.store import PutItem
from console.protocol.values import sanitize_value
from console.store.actions import delete_item, put_shared_item
from console.store.queries import AREAS, find_item, items_for, narrow


class StoreItemSerializer(serializers.ModelSerializer[StoreItem]):
    area = serializers.ChoiceField(AREAS)
    user = TextOrNull(source="end_user", help_text="The end user whose private item it is.")
    account = TextOrNull(source="account_name", help_text="The account whose private item it is.")
    namespace = serializers.ListField(child=serializers.CharField())
    value = serializers.JSONField(source="masked_value")

    class Meta:
        model = StoreItem
        fields = read_only_fields = (
            *("id", "area", "user", "account", "namespace", "key", "value"),
            *("created_at", "updated_at", "expires_at"),
        )


class ItemFilter(Input):
    area = Choice(AREAS, required=False)
    user = FreeText(required=False, source="end_user", help_text="An end user's id.")
    account = FreeText(required=False, help_text="An account's name.")
    namespace = serializers.ListField(
        child=FreeText(), required=False, help_text="The first labels of the namespace. Repeat it for each."
    )
    key = FreeText(required=False)


class SharedItemSerializer(Body):
    namespace = serializers.ListField(child=FreeText())
    key = FreeText()
    value = serializers.DictField()
    ttl = serializers.FloatField(min_value=0, required=False, allow_null=True, help_text="Minutes.")


@extend_schema_view(
    get=extend_schema(summary="List your items in the store, or all for an admin", parameters=[ItemFilter])
)
class Items(ListAPIView[StoreItem]):
    serializer_class = StoreItemSerializer

    def get_queryset(self) -> QuerySet[StoreItem]:
        wanted = sanitize_value(dict(ItemFilter.read(self.request.query_params)))
        return narrow(items_for(self.request.user), **wanted).select_related("requester")

    @extend_schema(summary="Put an item in the shared area", request=SharedItemSerializer)
    def put(self, request: Request) -> Response:
        item = put_shared_item(PutItem(**SharedItemSerializer.read(request.data)), actor=actor(request))
        return Response(StoreItemSerializer(item).data)


class OneItem(APIView):
    @extend_schema(summary="Get an item of the store", responses=StoreItemSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(StoreItemSerializer(find_item(items_for(request.user), id)).data)

    @extend_schema(summary="Delete an item of the store", responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        delete_item(id, actor=actor(request))
        return Response(status=204)


urlpatterns = [
    path("store/", Items.as_view()),
    path("store/<int:id>/", OneItem.as_view()),
]
