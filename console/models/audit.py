from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from console.models.redaction import Personal
from console.models.task import Task
from console.protocol.values import DELETED, as_text


class ShortTaskId(models.Func):
    """The first 8 characters of the id of the task that an entry is about, or that its data names.

    It has no parameters, because SQLite uses an index on an expression only for the very same text.
    """

    output_field = models.CharField()

    def __init__(self) -> None:
        super().__init__("subject_type", "subject_id", "data")

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **more: Any) -> tuple[str, tuple[()]]:
        kind, subject, data = (compiler.compile(column)[0] for column in self.get_source_expressions())
        named = f"json_extract({data}, '$.task')" if connection.vendor == "sqlite" else f"{data} ->> 'task'"
        return f"substr(CASE WHEN {kind} = 'task' THEN {subject} ELSE {named} END, 1, 8)", ()


class AuditEntry(Personal):
    """Who did what, when and why. Database triggers refuse to change or delete a row."""

    ERASABLE = "erasable"  # In `data`: the keys whose values are in its `AuditContent`.
    CAUSE = "reason_codes"  # In `data`: its `reason` as a `Cause`, for pages that word it for their reader.
    NO_VALUE = "(none)"  # In `facts`: the empty side of a change.

    at = models.DateTimeField(default=timezone.now, db_index=True)
    # Names, not foreign keys: an entry outlives the user and the thing that it is about.
    actor = models.CharField(_("actor"), max_length=150)
    action = models.CharField(_("action"), max_length=40)
    subject_type = models.CharField(max_length=40)
    subject_id = models.CharField(max_length=40)
    subject = models.CharField(max_length=300)
    data = models.JSONField(default=dict)

    personal = ("data",)
    previewed = {"data": 2}

    class Meta:
        ordering = ["-id"]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        indexes = [
            models.Index(fields=["action", "at"]),
            models.Index(ShortTaskId(), "at", name="audit_entries_of_task"),
            models.Index(
                fields=["subject_id", "id"],
                condition=models.Q(subject_type="schedule"),
                name="audit_entries_of_schedule",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"

    @property
    def subject_url(self) -> str:
        has_page = self.subject_type in ("task", "approval")
        return reverse(f"admin:{self.subject_type}", args=[self.subject_id]) if has_page else ""

    @property
    def task_id(self) -> str:
        """The task that it is about, or that its approval or schedule belongs to. Empty if there is none."""
        task = self.subject_id if self.subject_type == "task" else self.data.get("task")
        return task if isinstance(task, str) else ""

    @property
    def details(self) -> dict[str, Any]:
        """Its data, with its content for as long as that is kept."""
        data = {key: value for key, value in self.data.items() if key != self.CAUSE}
        if keys := data.pop(self.ERASABLE, None):
            data |= self.content.data if hasattr(self, "content") else dict.fromkeys(keys, DELETED)
        return data

    @property
    def facts(self) -> dict[str, Any]:
        """The details that are not empty, except the task, with each change as "old → new"."""
        return self._facts(old_length=None)

    @property
    def brief_facts(self) -> dict[str, Any]:
        """The same for a list, where a long old value must leave room for the new one."""
        return self._facts(old_length=40)

    def _facts(self, old_length: int | None) -> dict[str, Any]:
        facts = {key: fact for key, fact in self.details.items() if fact not in (None, "") and key != "task"}
        if self.subject_type in ("task", "approval"):
            return facts  # A call's arguments may be named "from" and "to" as well.
        for key, fact in facts.items():
            if isinstance(fact, dict) and fact.keys() in ({"from", "to"}, {"to"}):
                old, new = (
                    self.NO_VALUE if value in (None, "", [], {}) else as_text(value)
                    for value in (fact.get("from"), fact["to"])
                )
                has_old = "from" in fact and not self.action.endswith(".added")
                facts[key] = (
                    f"{Truncator(old).chars(old_length) if old_length else old} → {new}" if has_old else new
                )
        return facts


class AuditContent(Personal):
    """Personal data that an entry quotes. Immutable, but deleted with its task or user, or by retention."""

    entry = models.OneToOneField(AuditEntry, models.DO_NOTHING, related_name="content")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    data = models.JSONField()

    personal = ("data",)
    previewed = {"data": 1}

    def __str__(self) -> str:
        return f"content of entry {self.entry_id}"
