from decimal import Decimal

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from console.models.agent import COUNT_VALIDATORS


class Quota(models.Model):
    """What an account or an end user may use in a day (UTC). The row with neither is for all who have none."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        verbose_name=_("user"),
        null=True,
        blank=True,
        related_name="quota",
        help_text=_("A service's quota is for all of its end users together, besides each one's own."),
    )
    end_user = models.CharField(
        _("or end user"),
        max_length=255,
        blank=True,
        help_text=_("With both left empty: each user and end user who has no quota of their own."),
    )
    daily_tasks = models.PositiveIntegerField(
        _("tasks a day"), null=True, blank=True, validators=[MinValueValidator(1), *COUNT_VALIDATORS]
    )
    daily_tokens = models.PositiveBigIntegerField(_("tokens a day"), null=True, blank=True)
    daily_cost = models.DecimalField(
        _("US dollars a day"),
        max_digits=14,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
        help_text=_("While it is set, a model without a price is refused."),
    )
    submissions_per_minute = models.PositiveIntegerField(
        _("submissions per minute"), default=600, validators=[MinValueValidator(1), *COUNT_VALIDATORS]
    )

    class Meta:
        ordering = ["user__username", "end_user"]
        constraints = [
            models.UniqueConstraint(
                Coalesce("user", 0, output_field=models.IntegerField()),
                "end_user",
                name="each_quota_once",
                violation_error_message=_("There is such a quota already."),
            ),
            models.CheckConstraint(
                condition=models.Q(user=None) | models.Q(end_user=""),
                name="quota_has_one_holder",
                violation_error_message=_("Choose a user or name an end user, not both."),
            ),
        ]
        verbose_name = _("quota")
        verbose_name_plural = _("quotas")

    def __str__(self) -> str:
        return _("Quota of %(user)s") % {"user": self.user or self.end_user or _("everyone")}
