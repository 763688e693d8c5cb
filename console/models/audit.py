from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.models.redaction import Personal


class AuditEntry(Personal):
    """Who did what, when and why. Database triggers refuse to change or delete a row."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    # Names, not foreign keys: an entry outlives the user and the thing that it is about.
    actor = models.CharField(_("actor"), max_length=150)
    action = models.CharField(_("action"), max_length=40)
    subject_type = models.CharField(max_length=40)
    subject_id = models.CharField(max_length=40)
    subject = models.CharField(max_length=300)
    data = models.JSONField(default=dict)

    personal = ("data",)

    class Meta:
        ordering = ["-id"]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        indexes = [models.Index(fields=["action", "at"])]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"

    @property
    def subject_url(self) -> str:
        has_page = self.subject_type in ("task", "approval")
        return reverse(f"admin:{self.subject_type}", args=[self.subject_id]) if has_page else ""

    @property
    def facts(self) -> dict[str, Any]:
        """What is worth a line in a list."""
        return {key: fact for key, fact in self.data.items() if fact not in (None, "") and key != "task"}
