from django.db import models
from django.utils.translation import gettext_lazy as _


class Prompt(models.Model):
    """A named prompt. An agent's version keeps a copy, so changing this one makes new versions."""

    name = models.CharField(_("name"), max_length=200, unique=True)
    role = models.TextField(_("role and goal"), blank=True)
    boundaries = models.TextField(_("boundaries"), blank=True)
    input = models.TextField(_("input"), blank=True)
    output = models.TextField(_("output format"), blank=True)
    self_check = models.TextField(_("self-check"), blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("prompt")
        verbose_name_plural = _("prompts")

    def __str__(self) -> str:
        return self.name
