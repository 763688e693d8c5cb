"""The level history and the audit log."""

from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.models import AuditEntry, LevelChange
from console.templatetags.console import badge, brief, value


class LevelChangeAdmin(ReadOnlyAdmin):
    list_title = _("Level history")
    empty_text = _("Nobody has changed the level. A new installation is at L3.")
    list_display = fields = readonly_fields = ["when", "scope", "change", "by", "reason"]
    list_select_related = ["agent"]

    when = time_column("at", _("When"))

    @admin.display(description=_("For"))
    def scope(self, change: LevelChange) -> str:
        return str(change.agent or _("All agents"))

    @admin.display(description=_("Change"))
    def change(self, change: LevelChange) -> str:
        return format_html("<span>{} → {}</span>", change.previous, badge(change.level))


class AuditEntryAdmin(ReadOnlyAdmin):
    empty_text = _("Every task, decision and change of configuration will be listed here.")
    list_display = ["when", "actor", "action", "about", "summary"]
    fields = readonly_fields = ["when", "actor", "action", "about", "details"]
    search_fields = ["actor", "action", "subject"]
    search_help_text = _("Search by actor, action or subject")

    when = time_column("at", _("When"))

    @admin.display(description=_("Subject"))
    def about(self, entry: AuditEntry) -> str:
        if entry.subject_type not in ("task", "approval"):
            return entry.subject
        url = reverse(f"admin:{entry.subject_type}", args=[entry.subject_id])
        return format_html('<a class="link" href="{}">{}</a>', url, entry.subject)

    @admin.display(description=_("Details"))
    def summary(self, entry: AuditEntry) -> str:
        return brief(
            {key: fact for key, fact in entry.data.items() if fact not in (None, "") and key != "task"}
        )

    @admin.display(description=_("Details"))
    def details(self, entry: AuditEntry) -> str:
        return value(entry.data)
