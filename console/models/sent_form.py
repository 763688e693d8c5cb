from django.conf import settings
from django.db import models
from django.utils import timezone


class SentForm(models.Model):
    """A form submission that has taken effect, recorded so that submitting it again has no second effect."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64)
    digest = models.CharField(max_length=64, help_text="Of its address and fields.")
    go_to = models.TextField(blank=True, help_text="The page that it led to.")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="each_form_once")]

    def __str__(self) -> str:
        return self.key
