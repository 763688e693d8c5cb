from django.conf import settings
from django.db import models


class Shift(models.Model):
    # CASCADE, so that erasing a user erases their shifts.
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    first_day = models.DateField()
    last_day = models.DateField()
    phone = models.CharField(max_length=40, blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-first_day"]

    def __str__(self) -> str:
        return f"{self.person}, from {self.first_day}"
