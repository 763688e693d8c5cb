from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.agent import COUNT_VALIDATORS, DURATION_VALIDATORS, TIMEOUT_VALIDATORS, Agent
from console.policy.levels import Risk
from console.protocol.records import Via


def needs_review(through: str = "") -> models.Q:
    return models.Q(**{f"{through}risk": "", f"{through}replaces__gt": ""})


def is_present(through: str = "") -> models.Q:
    return models.Q(**{f"{through}presence__in": ["", ToolRule.Presence.FOUND]})


class ToolRuleQuerySet(models.QuerySet["ToolRule"]):
    def governing(self, task: Any, call: Any) -> Self:
        """Select the call's rule. A team member keeps its own, so joining a team grants it nothing more."""
        owner = {"agent__name": call.member} if call.member else {"agent": task.agent_id}
        return self.filter(**owner, kind=call.kind, name=call.name).order_by()

    def present(self) -> Self:
        return self.filter(is_present())

    def gated_code(self) -> Self:
        """The nodes and functions that a runner gates only because of their class."""
        nodes = models.Q(kind=ToolRule.Kind.NODE) & (~models.Q(risk__in=("", Risk.READ)) | needs_review())
        return self.filter(nodes | models.Q(via=Via.FUNCTION, risk__gt="")).order_by()


class ToolRule(models.Model):
    """How one agent may use one tool, host or command, or one node that acts without a tool."""

    class Kind(models.TextChoices):
        TOOL = "tool"
        NODE = "node"

    class Presence(models.TextChoices):
        """Left empty, it is known only from a call, a setting, or a version that is not in service."""

        FOUND = "found"  # In the code of the version in service.
        REMOVED = "removed"  # It was found there once. Its settings are kept, in case it comes back.

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="rules")
    kind = models.CharField(max_length=4, choices=Kind, default=Kind.TOOL)
    name = models.CharField(max_length=200)
    via = models.CharField(
        max_length=10, blank=True, help_text="How it is called, if it is no LangChain tool."
    )
    description = models.TextField(_("description"), blank=True)
    schema = models.JSONField(default=dict, blank=True)
    state_only = models.BooleanField(
        default=False, help_text="A library's tool that touches only the graph's state. It needs no class."
    )
    hints = models.JSONField(default=dict, blank=True, help_text="What its MCP server claims. Only shown.")
    presence = models.CharField(max_length=10, choices=Presence, blank=True)
    risk = models.CharField(
        _("risk"),
        max_length=10,
        choices=Risk,
        blank=True,
        help_text=_("Left unclassed, a tool counts as risky, and a node runs freely."),
    )
    replaces = models.TextField(
        blank=True, help_text="The classed nodes that had gone when it appeared, one a line."
    )
    timeout = models.FloatField(
        _("timeout"),
        null=True,
        blank=True,
        validators=TIMEOUT_VALIDATORS,
        help_text=_("Seconds. Left empty: as the agent's time-outs say for a tool, and no limit for a node."),
    )
    idempotent = models.BooleanField(
        _("idempotent"),
        default=False,
        help_text=_("Doing it twice is harmless, so after a crash it is repeated unasked."),
    )

    max_calls = models.PositiveIntegerField(
        _("calls per task"),
        null=True,
        blank=True,
        validators=COUNT_VALIDATORS,
        help_text=_("Left empty: no limit."),
    )
    polling = models.BooleanField(
        _("polling"), default=False, help_text=_("Repeating it is normal, so the loop guard passes over it.")
    )
    fallback = models.CharField(
        _("fallback"),
        max_length=200,
        blank=True,
        help_text=_("For a read: a tool to call with the same arguments if this one fails."),
    )
    cache_seconds = models.PositiveIntegerField(
        _("cache seconds"),
        null=True,
        blank=True,
        validators=DURATION_VALIDATORS,
        help_text=_("For a read: reuse the result of the same arguments. Left empty: never."),
    )
    cache_shared = models.BooleanField(
        _("cache shared"), default=False, help_text=_("Cached results are the same for every user.")
    )

    objects = ToolRuleQuerySet.as_manager()

    class Meta:
        ordering = ["agent", "-kind", "name"]
        constraints = [models.UniqueConstraint(fields=["agent", "kind", "name"], name="one_rule_per_tool")]
        verbose_name = _("tool rule")
        verbose_name_plural = _("tool rules")

    def __str__(self) -> str:
        return f"{self.agent}: {self.name}"

    def clean(self) -> None:
        # Only these two classes, so that a tool can always be made stricter in a hurry. The gate checks too.
        for name in ("fallback", "cache_seconds"):
            if getattr(self, name) and (self.kind == self.Kind.NODE or self.risk in ("", Risk.WRITE)):
                raise ValidationError({name: _("This is only for a tool that is classed as read.")})
        if self.fallback == self.name:
            raise ValidationError({"fallback": _("A tool cannot be its own fallback.")})

    @property
    def replaced_nodes(self) -> list[str]:
        return self.replaces.split("\n") if self.replaces else []

    @property
    def needs_review(self) -> bool:
        """Whether it is unclassed, and may be a classed node under a new name."""
        return bool(self.replaces) and not self.risk

    @property
    def is_gated(self) -> bool:
        """Whether a node is gated from its first line."""
        return self.risk not in ("", Risk.READ) or self.needs_review

    @property
    def asks_for_want_of_class(self) -> bool:
        """An unclassed function runs freely, as do a state-only tool, and a node until it is seen to write."""
        if self.kind == self.Kind.NODE:
            return not self.risk and bool(self.replaces or self.via)
        return not (self.risk or self.state_only) and self.via != Via.FUNCTION

    @property
    def risk_in_force(self) -> Risk:
        return Risk(self.risk or (Risk.RISKY if self.asks_for_want_of_class else Risk.READ))

    def timeout_for(self, agent: Agent) -> float | None:
        return self.timeout or (agent.timeouts_in_force.tool if self.kind == self.Kind.TOOL else None)
