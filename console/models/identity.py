from django.conf import settings
from django.db import models


class Identity(models.Model):
    """Who a user is at an identity provider. Names and addresses can change hands; this pair cannot."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="each_identity_once")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"
