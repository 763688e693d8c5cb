from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.models.agent import COUNT_VALIDATORS, Agent
from console.policy.levels import Level


class DegradationRule(models.Model):
    """Lowers a level automatically. Only a person can raise it again."""

    class Metric(models.TextChoices):
        PROVIDER_ERRORS = "provider_errors", _("Provider errors (percent of model requests)")
        TASK_FAILURES = "task_failures", _("Task failures (percent of ended tasks)")
        REJECTIONS = "rejections", _("Rejections (percent of decided actions)")
        HOURLY_SPEND = "hourly_spend", _("Spend in the last hour (US dollars)")

    agent = models.ForeignKey(
        Agent,
        models.CASCADE,
        verbose_name=_("agent"),
        null=True,
        blank=True,
        related_name="degradation_rules",
        help_text=_("Left empty: measures all agents together, and lowers the global level."),
    )
    metric = models.CharField(_("metric"), max_length=20, choices=Metric)
    threshold = models.FloatField(
        _("threshold"), validators=[MinValueValidator(0)], help_text=_("The level drops above this.")
    )
    window_minutes = models.PositiveIntegerField(
        _("window minutes"),
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(1440)],
        help_text=_("For the rates."),
    )
    min_samples = models.PositiveIntegerField(
        _("fewest samples"),
        default=10,
        validators=[MinValueValidator(1), *COUNT_VALIDATORS],
        help_text=_("A rate of fewer is not judged."),
    )
    drop_to = models.CharField(_("drop to"), max_length=2, choices=Level.choices[:2], default=Level.L2)

    class Meta:
        ordering = ["agent", "metric", "threshold"]
        verbose_name = _("degradation rule")
        verbose_name_plural = _("degradation rules")

    def __str__(self) -> str:
        return f"{self.agent or _('All agents')}: {self.get_metric_display()} > {self.threshold} → {self.drop_to}"

    def clean(self) -> None:
        if self.metric != self.Metric.HOURLY_SPEND and not (self.threshold or 0) < 100:
            raise ValidationError({"threshold": _("A rate is a percentage, and must be below 100.")})
