"""What agents have been seen to reach without a call of its own."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from console.api.inputs import Choice, Input
from console.api.pagination import OldestFirst
from console.models import Touch
from console.policy.roles import Verb
from console.queries.access import require


class TouchSerializer(serializers.ModelSerializer[Touch]):
    agent = serializers.CharField(source="agent.name")

    class Meta:
        model = Touch
        fields = read_only_fields = ("id", "agent", "source", "name", "target", "writes", "first_seen")


class TouchFilter(Input):
    agent = serializers.CharField(source="agent__name__iexact", required=False)
    source = Choice(Touch.Source.choices, required=False)  # type: ignore[assignment]
    name = serializers.CharField(source="name__iexact", required=False)


@extend_schema_view(
    get=extend_schema(summary="List what agents have been seen to reach", parameters=[TouchFilter])
)
class Touches(ListAPIView[Touch]):
    queryset = Touch.objects.none()  # Tells the schema the model.
    serializer_class = TouchSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Touch]:
        require(self.request.user, Verb.OBSERVE)
        return Touch.objects.select_related("agent").filter(**TouchFilter.read(self.request.query_params))
