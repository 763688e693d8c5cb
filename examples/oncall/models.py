from django.conf import settings
from django.core.exceptions import ValidationError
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

    def clean(self) -> None:
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise ValidationError({"last_day": "A shift cannot end before it begins."})
