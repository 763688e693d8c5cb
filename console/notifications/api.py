"""The log of notifications and webhooks."""

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.api.authentication import actor
from console.api.inputs import Body, Choice, Input
from console.models import Delivery
from console.notifications.actions.deliveries import send_again
from console.queries.access import deliveries_for


class AttemptSerializer(serializers.Serializer[Delivery]):
    at = serializers.DateTimeField()
    ok = serializers.BooleanField()
    detail = serializers.CharField()


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    message_id = serializers.CharField(help_text="A webhook's `webhook-id` header.")
    attempts = AttemptSerializer(many=True)

    class Meta:
        model = Delivery
        fields = read_only_fields = (
            *("id", "message_id", "kind", "receiver", "event", "task", "approval", "payload"),
            *("status", "attempts", "next_at", "created_at"),
        )


class DeliveryFilter(Input):
    task = serializers.UUIDField(required=False)
    kind = Choice(Delivery.Kind.choices, required=False)
    status = Choice(Delivery.Status.choices, required=False)


@extend_schema_view(get=extend_schema(summary="List deliveries, newest first", parameters=[DeliveryFilter]))
class Deliveries(ListAPIView[Delivery]):
    serializer_class = DeliverySerializer

    def get_queryset(self) -> QuerySet[Delivery]:
        return deliveries_for(self.request.user).filter(**DeliveryFilter.read(self.request.query_params))


class Resend(APIView):
    @extend_schema(summary="Send a delivery again", request=None, responses={202: DeliverySerializer})
    def post(self, request: Request, id: int) -> Response:
        Body.read(request.data)
        return Response(DeliverySerializer(send_again(id, actor=actor(request))).data, 202)


urlpatterns = [
    path("deliveries/", Deliveries.as_view()),
    path("deliveries/<int:id>/resend/", Resend.as_view()),
]
