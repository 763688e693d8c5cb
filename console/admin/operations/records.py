"""The level history and the audit log."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin, time_column
from console.admin.navigation import MODELS_AND_LIMITS, Link
from console.admin.roles import require_role
from console.admin.searches import search_page
from console.admin.views import current_user
from console.api.filters import AuditFilter
from console.models import AuditEntry, LevelChange
from console.queries.audit_search import recorded_actions, search_audit_log
from console.queries.filter_choices import actor_names
from console.templatetags.console import badge, link, render_value


@admin.register(LevelChange)
class LevelChangeAdmin(ReadOnlyAdmin):
    sidebar = Link(_("Level history"), "history", MODELS_AND_LIMITS, 260)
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


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    sidebar = Link(_("Audit log"), "receipt_long", position=90)
    fields = readonly_fields = ["when", "actor", "action", "about", "details"]

    when = time_column("at", _("When"))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Use our bounded search. Django's would scan the whole log for a word that does not occur."""
        require_role(request.user, self.view_roles)
        search = partial(search_audit_log, current_user(request))
        return search_page(
            request,
            "console/operations/audit_log.html",
            gettext("Audit log"),
            AuditFilter,
            search,
            lambda: {"actor": actor_names(), "action": recorded_actions()},
        )

    @admin.display(description=_("Subject"))
    def about(self, entry: AuditEntry) -> str:
        return link(entry.subject, entry.subject_url) if entry.subject_url else entry.subject

    @admin.display(description=_("Details"))
    def details(self, entry: AuditEntry) -> str:
        return render_value(entry.details)
