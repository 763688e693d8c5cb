from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.tool_rule import ToolRule
from console.policy import conditions
from console.policy.limits import MAX_SECONDS

_MAX_ONE_YEAR = MaxValueValidator(MAX_SECONDS)


class ArgumentRule(models.Model):
    """What happens to those calls of a tool whose arguments meet a condition. The first match decides."""

    class Effect(models.TextChoices):
        RUN = "run", "Runs at L3 without asking"
        ASK = "ask", "Asks"
        REFUSE = "refuse", "Is refused"

    tool = models.ForeignKey(ToolRule, models.CASCADE, related_name="argument_rules")
    position = models.PositiveIntegerField(default=0)
    when = models.CharField(
        max_length=conditions.MAX_LENGTH,
        blank=True,
        help_text="Such as amount <= 50. Left empty: every call.",
    )
    effect = models.CharField(max_length=10, choices=Effect, default=Effect.ASK)
    spot_check = models.PositiveSmallIntegerField(
        default=0,
        validators=[MaxValueValidator(100)],
        help_text="The percentage of the calls that it would let run, which ask all the same.",
    )

    approvals = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(10)],
        help_text="How many people must approve.",
    )
    group = models.ForeignKey(
        Group, models.PROTECT, null=True, blank=True, related_name="+", help_text="Left empty: any operator."
    )
    not_requester = models.BooleanField(default=False, help_text="Whoever started the task may not approve.")
    expiry = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), _MAX_ONE_YEAR],
        help_text="Seconds until it is rejected. Left empty: as for the agent.",
    )
    escalate_after = models.PositiveIntegerField(
        null=True, blank=True, validators=[_MAX_ONE_YEAR], help_text="Seconds."
    )
    escalate_to = models.ForeignKey(
        Group, models.PROTECT, null=True, blank=True, related_name="+", help_text="May then approve too."
    )

    class Meta:
        ordering = ["tool_id", "position", "id"]

    def __str__(self) -> str:
        return f"{self.tool}: {self.when or 'every call'}"

    @property
    def names_approvers(self) -> bool:
        return self.approvals > 1 or self.not_requester or bool(self.group_id or self.escalate_to_id)

    def clean(self) -> None:
        arguments = self.tool.schema.get("properties", {}) if self.tool_id else {}
        if self.when.strip() and (error := conditions.condition_error(self.when, arguments)):
            # One that was stored under laxer checks must not stand in the way of other changes.
            is_stored = ArgumentRule.objects.filter(tool=self.tool_id, when=self.when).exists()
            if not is_stored:
                raise ValidationError({"when": error})
        if self.spot_check and self.effect != self.Effect.RUN:
            raise ValidationError({"spot_check": _("Only a rule that lets calls run can have spot checks.")})
        if (self.escalate_after is None) != (self.escalate_to_id is None):
            missing = "escalate_to" if self.escalate_to_id is None else "escalate_after"
            raise ValidationError({missing: _("An escalation needs both a time and a group.")})
        if self.expiry and self.escalate_after and self.escalate_after >= self.expiry:
            raise ValidationError({"escalate_after": _("The approval would expire first.")})
