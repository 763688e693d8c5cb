"""What agents remember: about oneself or, for an admin, about everyone."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator, format_lazy
from django.utils.translation import gettext_lazy as _

from console.admin.action_admin import ActionAdmin, RowButton, UserFilter
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, form_handler
from console.db import clock
from console.memory.actions import delete_memory
from console.memory.queries import memories_for
from console.models import Memory
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.queries.names import any_case
from console.templatetags.console import account_name, link, time_tag

_AGES = {
    "day": (_("In the last 24 hours"), "gte", 1),
    "week": (_("In the last 7 days"), "gte", 7),
    "month": (_("In the last 30 days"), "gte", 30),
    "earlier": (_("More than 30 days ago"), "lt", 30),
}


class EndUserFilter(UserFilter):
    title = _("End user")
    parameter_name = "end_user"

    def suggestions(self) -> list[str]:
        return []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return (
            queryset.filter(any_case("end_user", sanitize_text(name))) if (name := self.value()) else queryset
        )


class AgeFilter(admin.SimpleListFilter):
    title = _("Learned")
    parameter_name = "learned"
    template = "console/memory/age_filter.html"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[Any]:
        return [(name, label) for name, (label, _lookup, _days) in _AGES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (name := self.value()):
            return queryset
        if name not in _AGES:
            raise DisallowedModelAdminLookup
        _label, lookup, days = _AGES[name]
        return queryset.filter(**{f"created_at__{lookup}": clock.now() - timedelta(days=days)})


@admin.register(Memory)
class MemoryAdmin(ActionAdmin):
    view_roles = Verb.ENTER
    sidebar = Link(_("Memories"), "psychology", PEOPLE_AND_DATA, 440)
    list_url_name = "memories"
    empty_text = format_lazy(
        "{} {}",
        _("Nothing is remembered."),
        _("An agent whose memory is on keeps facts that you tell it, for your later tasks alone."),
    )
    list_display = ["fact", "about", "agent_name", "learned", "delete_button"]
    list_filter = [UserFilter, EndUserFilter, AgeFilter]
    search_fields = ["text", "agent__name", "end_user", "user__username"]

    def get_pages(self) -> list[Page]:
        return [
            Page("memories/", self.changelist_view, "memories", Verb.ENTER),
            Page("memories/<int:memory_id>/delete/", form_handler(self.delete), "delete_memory", Verb.ENTER),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Memory]:
        return memories_for(request.user).select_related("user", "agent").defer("vector")

    def delete(self, request: HttpRequest, memory_id: int) -> FormResult:
        delete_memory(memory_id, actor=current_user(request))
        return FormResult(_("The memory is deleted."))

    @admin.display(description=_("Fact"))
    def fact(self, memory: Memory) -> str:
        return format_html('<span class="verbatim">{}</span>', memory.text)

    @admin.display(description=_("About"), ordering="user__username")
    def about(self, memory: Memory) -> str:
        if memory.end_user:
            label = _("End user %(user)s") % {"user": memory.end_user}
            return link(label, reverse("admin:memories", query={"end_user": memory.end_user}))
        return link(
            account_name(memory.user), reverse("admin:memories", query={"user": memory.user.username})
        )

    @admin.display(description=_("Agent"), ordering="agent__name")
    def agent_name(self, memory: Memory) -> str:
        return memory.agent.name

    @admin.display(description=_("Learned"), ordering="created_at")
    def learned(self, memory: Memory) -> str:
        at = time_tag(memory.created_at)
        return link(at, reverse("admin:task", args=[memory.task_id])) if memory.task_id else at

    @admin.display(description="")
    def delete_button(self, memory: Memory) -> RowButton:
        question = _("Delete “%(fact)s”? The agent forgets it, and this cannot be undone.") % {
            "fact": Truncator(memory.text).chars(120)
        }
        return RowButton(_("Delete"), reverse("admin:delete_memory", args=[memory.pk]), question)
