from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from console.models.agent import Agent
from console.policy.levels import Level


class DegradationRule(models.Model):
    """Lowers a level by itself. Nothing raises it again but a person."""

    class Metric(models.TextChoices):
        PROVIDER_ERRORS = "provider_errors", "Provider errors (% of model requests)"
        TASK_FAILURES = "task_failures", "Task failures (% of ended tasks)"
        REJECTIONS = "rejections", "Rejections (% of decided actions)"
        HOURLY_SPEND = "hourly_spend", "Spend in the last hour (US dollars)"

    agent = models.ForeignKey(
        Agent,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="degradation_rules",
        help_text="Left empty: measures all agents together, and lowers the global level.",
    )
    metric = models.CharField(max_length=20, choices=Metric)
    threshold = models.FloatField(validators=[MinValueValidator(0)], help_text="The level drops above this.")
    window_minutes = models.PositiveIntegerField(
        default=10, validators=[MinValueValidator(1), MaxValueValidator(1440)], help_text="For the rates."
    )
    min_samples = models.PositiveIntegerField(
        "fewest samples",
        default=10,
        validators=[MinValueValidator(1)],
        help_text="A rate of fewer is not judged.",
    )
    drop_to = models.CharField(max_length=2, choices=Level.choices[:2], default=Level.L2)

    class Meta:
        ordering = ["agent", "metric", "threshold"]

    def __str__(self) -> str:
        return f"{self.agent or 'All agents'}: {self.metric} over {self.threshold} → {self.drop_to}"

    def clean(self) -> None:
        if self.metric != self.Metric.HOURLY_SPEND and not (self.threshold or 0) < 100:
            raise ValidationError({"threshold": "A rate is a percentage, and must be below 100."})
