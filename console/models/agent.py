from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from console.policy.levels import Level, Risk


class Agent(models.Model):
    """A graph that the console can run. Its code is named by the environment, never by this row."""

    class Source(models.TextChoices):
        GRAPHS = "graphs", "langgraph.json"
        REFERENCE = "reference", "Reference agent"

    name = models.CharField(max_length=200, unique=True)
    description = models.TextField(blank=True)
    source = models.CharField(max_length=20, choices=Source, default=Source.GRAPHS)
    load_error = models.TextField(blank=True, help_text="Why the graph cannot run, if it cannot.")
    input_schema = models.JSONField(default=dict, blank=True)
    level = models.CharField(max_length=2, choices=Level, blank=True)

    budget_model_calls = models.PositiveIntegerField("model calls", default=25)
    budget_tokens = models.PositiveIntegerField("tokens", default=100_000)
    budget_steps = models.PositiveIntegerField("steps", default=100)

    approval_expiry = models.PositiveIntegerField(
        null=True, blank=True, help_text="Seconds until an undecided approval is rejected. Left empty: never."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def takes_messages(self) -> bool:
        """Whether a line of text can be its input. A graph that declares no keys may take anything."""
        return "messages" in self.input_schema.get("properties", ["messages"])


class ToolRule(models.Model):
    """How one agent may use one tool, or one node that acts without a tool."""

    class Kind(models.TextChoices):
        TOOL = "tool"
        NODE = "node"

    DEFAULT_TIMEOUT = 30.0

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="rules")
    kind = models.CharField(max_length=4, choices=Kind, default=Kind.TOOL)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    schema = models.JSONField(default=dict, blank=True)
    risk = models.CharField(
        max_length=10,
        choices=Risk,
        blank=True,
        help_text="Left unclassed, a tool counts as risky, and a node runs freely.",
    )
    timeout = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0.01), MaxValueValidator(86_400)],
        help_text="Seconds. Left empty: 30 for a tool, and no limit for a node.",
    )
    idempotent = models.BooleanField(
        default=False, help_text="Doing it twice is harmless, so after a crash it is repeated unasked."
    )

    class Meta:
        ordering = ["agent", "-kind", "name"]
        constraints = [models.UniqueConstraint(fields=["agent", "kind", "name"], name="one_rule_per_tool")]

    def __str__(self) -> str:
        return f"{self.agent}: {self.name}"

    @property
    def risk_in_force(self) -> Risk:
        return Risk(self.risk or (Risk.RISKY if self.kind == self.Kind.TOOL else Risk.READ))

    @property
    def timeout_in_force(self) -> float | None:
        return self.timeout or (self.DEFAULT_TIMEOUT if self.kind == self.Kind.TOOL else None)
