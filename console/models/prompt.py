from django.db import models


class Prompt(models.Model):
    """A named prompt. An agent's version keeps a copy, so changing this one makes new versions."""

    name = models.CharField(max_length=200, unique=True)
    role = models.TextField("role and goal", blank=True)
    boundaries = models.TextField(blank=True)
    input = models.TextField(blank=True)
    output = models.TextField("output format", blank=True)
    self_check = models.TextField("self-check", blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
