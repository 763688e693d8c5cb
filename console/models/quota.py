from decimal import Decimal

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Coalesce


class Quota(models.Model):
    """What one user may use in a day (UTC). The row without a user is for all who have none of their own."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="quota",
        help_text="Left empty: everyone who has no quota of their own.",
    )
    daily_tasks = models.PositiveIntegerField(
        "tasks a day", null=True, blank=True, validators=[MinValueValidator(1)]
    )
    daily_tokens = models.PositiveBigIntegerField("tokens a day", null=True, blank=True)
    daily_cost = models.DecimalField(
        "US dollars a day",
        max_digits=14,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
    )
    submissions_per_minute = models.PositiveIntegerField(default=600, validators=[MinValueValidator(1)])

    class Meta:
        ordering = ["user__username"]
        constraints = [
            models.UniqueConstraint(
                Coalesce("user", 0, output_field=models.IntegerField()),
                name="one_quota_for_everyone",
                violation_error_message="There is such a quota already.",
            )
        ]

    def __str__(self) -> str:
        return f"Quota of {self.user or 'everyone'}"
