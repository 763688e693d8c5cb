from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from console.api.outputs import TextOrNull
from console.api.pagination import ByName
from console.models import Agent


class BudgetSerializer(serializers.Serializer[Agent]):
    model_calls = serializers.IntegerField(source="budget.model_calls")
    tokens = serializers.IntegerField(source="budget.tokens")
    steps = serializers.IntegerField(source="budget.steps")
    cost = serializers.FloatField(source="budget_cost", allow_null=True, help_text="US dollars.")
    seconds = serializers.IntegerField(source="budget.seconds")


class AgentSerializer(serializers.ModelSerializer[Agent]):
    level = TextOrNull(help_text="Its own level, if it was given one.")
    budget = BudgetSerializer(source="*")
    error = serializers.SerializerMethodField(help_text="Why it cannot run, if it cannot.")

    class Meta:
        model = Agent
        fields = read_only_fields = (
            *("name", "description", "level", "input_schema", "context_schema", "open_keys"),
            *("budget", "approval_expiry", "error"),
        )

    def get_error(self, agent: Agent) -> str | None:
        # The traceback above this line shows source code, which not every role may see.
        return agent.load_error_summary or None


@extend_schema_view(get=extend_schema(summary="List the agents that are not archived, by name"))
class Agents(ListAPIView[Agent]):
    queryset = Agent.objects.active()
    serializer_class = AgentSerializer
    pagination_class = ByName
